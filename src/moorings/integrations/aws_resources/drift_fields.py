"""Compares what the last apply left of a resource with the provider's reading of it."""

import inspect
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from keyword import iskeyword
from typing import Any

from pydantic.alias_generators import to_camel

from moorings.contract.differences import Difference, differences
from moorings.contract.resource import MASK, Resource, is_archive, masked
from moorings.contract.statements import listed
from moorings.integrations.aws_resources.cloud import tags_in
from moorings.integrations.aws_resources.exposures import PUBLIC
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.kinds.role import RoleSpec
from moorings.integrations.aws_resources.pending import means
from moorings.integrations.aws_resources.sdk_blocks import IMPORTING
from moorings.integrations.aws_resources.spec import TAG, Spec


def changed_fields(spec: Spec, stored: Resource, live: Resource) -> Iterator[Difference]:
    """Yields each argument that someone has changed, with secrets masked.

    What only AWS can set, such as a status or a time, is no argument.
    """
    of = TYPES[stored.type]
    then, now = _outputs(stored), _outputs(live)
    by_aws = {*of.changed_by_aws(then, now)}
    skipped = {"region", "tagsAll", *of.mirrors, *left_to_others(spec, stored)}
    skipped |= undeclared_documents(stored)
    # An update's refresh takes a change into the state, and these stay broken all the same.
    for name, needed in of.in_use_as.items():
        if now.get(name) and needed not in listed(now[name]):
            skipped.add(name)
            yield Difference(name, [needed] if isinstance(now[name], list) else needed, now[name])
    declared = {*map(to_camel, spec.declared(stored.key)), *skipped}
    if now.get(PUBLIC) and PUBLIC not in declared:
        skipped.add(PUBLIC)
        yield Difference(PUBLIC, False, True)
    for name in sorted((then.keys() | now.keys()) - skipped):
        old, new = then.get(name), now.get(name)
        if is_archive(old):
            # No read gives it back. The checksum beside it tells whether the code differs.
            continue
        if name == "tags":
            old, new = (_declared_tags(spec, stored, tags) for tags in (old, new))
        if name == "grants":
            old, new = (
                [g for g in side or () if not opens_bucket(stored, g)] for side in (old, new)
            )
        found = [
            one
            for one in differences({name: old}, {name: new})
            if not (_only_spelt_out(one) or by_aws.intersection(re.split(r"[.\[]", one.path)))
        ]
        if (
            not found
            or _folded(name) not in arguments_of(stored.type)
            or _is_due(stored, name, new)
        ):
            continue
        if masked([stored.outputs.get(name), live.outputs.get(name)]) != [
            then.get(name),
            now.get(name),
        ]:
            yield Difference(name, MASK, MASK)
        else:
            yield from found


def left_to_others(spec: Spec, resource: Resource) -> set[str]:
    """Returns the arguments that the entry's `ignore_changes` lists."""
    is_role = isinstance(spec, RoleSpec) and TYPES[resource.type].terraform == "aws_iam_role"
    of_role = spec.ignored_inputs if isinstance(spec, RoleSpec) and is_role else ()
    return {*of_role, *map(to_camel, spec.ignored(resource.key))}


def undeclared_documents(resource: Resource) -> set[str]:
    """Returns the policies and rules that it was not given. They are reported while they exist."""
    names = ("policy", "inlinePolicies", "ingress", "egress")
    return {name for name in names if not resource.input(name)}


def opens_bucket(bucket: Resource, grant: Mapping[str, Any]) -> bool:
    """Returns True for a grant to everyone that no `acl` declares. It is reported as those are."""
    is_private = bucket.input("acl") in (None, "private")
    return is_private and "/groups/global/" in (grant.get("uri") or "")


def _outputs(resource: Resource) -> dict[str, Any]:
    return {name: resource.output(name) for name in resource.outputs if not name.startswith("__")}


def _declared_tags(spec: Spec, stored: Resource, tags: Any) -> dict[str, str]:
    keys = {name.removeprefix(TAG) for name in spec.declared(stored.key) if name.startswith(TAG)}
    declared = (keys | spec.home.tags.keys()) & tags_in(stored.input("tags")).keys()
    return {key: value for key, value in tags_in(tags).items() if key in declared}


def _only_spelt_out(found: Difference) -> bool:
    """Returns True where a create leaves a value unset and a read gives `false` or 0."""
    return None in (found.old, found.new) and not (found.old or found.new)


def _is_due(stored: Resource, name: str, live: Any) -> bool:
    """Returns whether it now has the value that was applied, as after a maintenance window."""
    if (given := stored.input(name)) is None:
        return False
    is_version = name == "engineVersion" and means(given, live)
    return is_version or not differences({name: given}, {name: live})


@cache
def arguments_of(token: str) -> frozenset[str]:
    """Returns the names of all that a program can set in such a resource, from Pulumi's SDK."""
    package, module, *_, name = re.split("[:/]", token)
    with IMPORTING:
        sdk = import_module(f"pulumi_{package}.{module}{'_' * iskeyword(module)}")
        # The plain name may be taken by a block of another resource.
        arguments = getattr(sdk, f"{name}InitArgs", None) or getattr(sdk, f"{name}Args")
    return frozenset(map(_folded, inspect.signature(arguments.__init__).parameters))


def _folded(name: str) -> str:
    return name.replace("_", "").lower()
