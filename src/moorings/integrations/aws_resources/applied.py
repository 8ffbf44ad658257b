"""Tells what has been applied, from a stack's records and, for `adopt`, from an old state."""

from collections.abc import Iterator, Mapping

from moorings.context import Context
from moorings.contract.keys import Address, ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.kinds import KINDS, TYPES
from moorings.integrations.aws_resources.kinds.parameter_group import ParameterGroupSpec
from moorings.integrations.aws_resources.misreadings import Applied, Doubt
from moorings.integrations.aws_resources.spec import Spec
from moorings.inventory.parser import Node, nodes_in
from moorings.publish import templates


class Recorded(Applied):
    def __init__(self, state: StackState) -> None:
        self._items = {item.key: item for item in items_in(state)}
        self._specs = {key: item.spec for item in self._items.values() for key in item.parts}

    def kept(self, entry: Node, doubt: Doubt) -> str | None:
        item = self._item(entry)
        found = (item.spec.overruled or {}).get(doubt.key) if item else None
        return found.kept if found and found.written == doubt.written else None

    def template(self, spec: Spec, entry: Node, key: str, written: str) -> str:
        item, escaped = self._item(entry), templates.within_json(written)
        applied = item and item.target and item.target.template
        return escaped if applied and applied.get(key) == escaped else written

    def parameters(self, group: ResourceKey, old_name: str) -> Mapping[str, str]:
        spec = self._specs.get(group)
        listed = spec.parameters if isinstance(spec, ParameterGroupSpec) else ()
        return {parameter.name.lower(): parameter.value for parameter in listed}

    def holder(self, key: ResourceKey) -> str | None:
        return spec.identifier if (spec := self._specs.get(key)) else None

    def _item(self, entry: Node) -> AwsItem | None:
        return self._items.get(f"{entry['provider']}/{entry['identifier']}")


class Inherited(Recorded):
    """Asks the old state about each entry that the stack has not recorded."""

    def __init__(self, context: Context, state: StackState, old: OldState) -> None:
        super().__init__(state)
        self._old = old
        self._may_read_outputs = not context.distrusts_templates

    def kept(self, entry: Node, doubt: Doubt) -> str | None:
        if self._item(entry):
            return super().kept(entry, doubt)
        made = made_for(entry, self._old)
        if made is None or not doubt.is_possible:
            return None
        if doubt.output:
            applied = self.old_output(entry, doubt.output)
        elif doubt.key == "region":
            applied = region_of(made) or None
        else:
            applied = next(filter(None, map(made.text, doubt.attributes)), None)
        return None if applied == doubt.written else applied

    def old_output(self, entry: Node, key: str) -> str | None:
        name = f"{entry['identifier']}-{entry['provider']}__{key}"
        return self._old.output(name) if name in self._old.outputs else None

    def template(self, spec: Spec, entry: Node, key: str, written: str) -> str:
        if self._item(entry) or made_for(entry, self._old) is None:
            return super().template(spec, entry, key, written)
        values = {name: self._output(spec, name) for name in spec.output_keys()}
        return templates.as_qontract_rendered(written, values)

    def parameters(self, group: ResourceKey, old_name: str) -> Mapping[str, str]:
        made = self._old.at(Address(TYPES[group.type].terraform, old_name))
        if self.holder(group) or made is None:
            return super().parameters(group, old_name)
        listed = made.attributes.get("parameter")
        return {
            str(one.get("name")).lower(): str(one.get("value"))
            for one in (listed if isinstance(listed, list) else ())
            if isinstance(one, dict)
        }

    def _output(self, spec: Spec, key: str) -> str | None:
        """Returns None where a template is untrusted: its result could give a secret away."""
        name = f"{spec.item_name}__{key.replace('db.', 'db_')}"
        return self._old.output(name) or None if self._may_read_outputs else None


def made_for(entry: Node, old: OldState) -> OldResource | None:
    """Returns the main resource that qontract-reconcile made for an entry."""
    return next(filter(None, map(old.at, _addresses(entry))), None)


def _addresses(entry: Node) -> Iterator[Address]:
    kind = str(entry["provider"])
    own = [of for of in KINDS[kind].types.values() if of.loss]
    groups = nodes_in(entry.get("specs"))
    listed = (one for g in groups for one in nodes_in(g.get("queues") or g.get("tables")))
    for name in [one.get("value") for one in listed] or [entry["identifier"]]:
        for of in own or [TYPES[iam.ROLE if kind == "aws-iam-role" else iam.USER]]:
            yield Address(of.terraform, str(name))


def arn_parts(old: OldResource) -> list[str]:
    """Returns the parts of its ARN, which are empty if it has none."""
    return [*old.text("arn").split(":"), *[""] * 5]


def region_of(old: OldResource) -> str:
    """Returns its region, or nothing if the old state cannot tell."""
    of = next(of for of in TYPES.values() if of.terraform == old.type)
    is_placed = of.is_regional and of.importing.checks_region
    return arn_parts(old)[3] or old.text("region") if is_placed else ""
