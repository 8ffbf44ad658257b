"""Arguments that a program gives a component's resources directly. A spec cannot hold outputs."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any, cast

import pulumi
from pulumi.type_token import get_type_token
from pydantic.alias_generators import to_camel

from moorings.support.pulumi_outputs import is_output_as_text
from moorings.support.words import did_you_mean

ByClass = Mapping[type[pulumi.CustomResource], Mapping[str, Any]]


class ExtraInputs:
    def __init__(self, given: ByClass, made: Collection[str]) -> None:
        """Refuses what would reach no resource. `made` are the type tokens of the spec's parts."""
        self._by_type: dict[str, Mapping[str, Any]] = {}
        for resource_class, values in given.items():
            token = get_type_token(resource_class) if isinstance(resource_class, type) else None
            if token is None or token not in made:
                raise ValueError(
                    f"`inputs` has {token or repr(resource_class)}, which this component does not "
                    f"make. Use the pulumi_aws class of one of: {', '.join(sorted({*made}))}."
                )
            _check_arguments(resource_class, values)
            self._by_type[token] = values

    def over(self, args: pulumi.ResourceTransformationArgs) -> Any:
        """Returns a resource's inputs, with the given ones in their place."""
        if not (given := self._by_type.get(args.type_)):
            return args.props
        # The resource's class has marked its secrets before this sees them.
        secret = args.opts.additional_secret_outputs or ()
        marked = {
            name: pulumi.Output.secret(value) if to_camel(name) in secret else value
            for name, value in given.items()
        }
        return {**cast(dict[str, Any], args.props), **marked}


def _check_arguments(resource_class: type, values: Mapping[str, Any]) -> None:
    kind = resource_class.__name__
    known = inspect.signature(getattr(inspect.getmodule(resource_class), f"{kind}Args")).parameters
    for name, value in values.items():
        if name not in known:
            hint = did_you_mean(name, known)
            raise ValueError(f"{kind} has no argument `{name}`. {hint}Correct it in `inputs`.")
        if is_output_as_text(value):
            raise ValueError(
                f"`{name}` has a Pulumi output formatted into its text. "
                "Pass the output itself, or build the text with `pulumi.Output.format`."
            )
