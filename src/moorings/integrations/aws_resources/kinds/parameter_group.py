"""A parameter group of databases or of caches. Several entries may share one."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.arguments import Arguments, Many, spelled
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Buildable
from moorings.integrations.aws_resources.kinds.parameter_values import for_new_group
from moorings.integrations.aws_resources.misreadings import KEPT
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.spec import Home, Lookups, Spec
from moorings.integrations.aws_resources.yaml_types import terraform_text, typed_content
from moorings.inventory.parser import Node
from moorings.inventory.values import Text, matching
from moorings.problems import Failure

LOGICAL_REPLICATION = "rds.logical_replication"

GROUP_TYPES = {
    "rds": "aws:rds/parameterGroup:ParameterGroup",
    "elasticache": "aws:elasticache/parameterGroup:ParameterGroup",
}
COLLISION_REMEDY = "Entries may share a parameter group only if their files say the same."


class Parameter(Arguments):
    name: Text
    value: str
    apply_method: Literal["immediate", "pending-reboot"] | None = None


class ParameterGroupFile(Arguments):
    name: (
        Annotated[
            str, matching(r"[a-zA-Z][\w.-]{0,254}", "a group's name", "Use a-z, 0-9, `.` and `-`.")
        ]
        | None
    ) = None
    identifier: Text | None = None
    """The group's name in Terraform's state, if that is not its `name`."""
    family: Text
    description: Text
    parameters: Many[Parameter] = spelled("parameters", "parameter", default=...)


class ParameterGroupSpec(Spec):
    """Its `identifier` is its name in AWS."""

    kind: Literal["parameter-group"] = "parameter-group"
    service: Literal["rds", "elasticache"]
    family: str
    description: str
    parameters: tuple[Parameter, ...]
    old_name: str | None = None

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(GROUP_TYPES[self.service], f"{self.identifier}@{self.home.region}")

    @property
    def entry_kind(self) -> str:
        return self.service

    @property
    def item_key(self) -> str:
        return f"{self.service}-{self.kind}/{self.key.name}"

    @property
    def item_name(self) -> str:
        return f"{self.key.name}-{self.service}-parameters"

    def value_of(self, name: str) -> str | None:
        return next((found.value for found in self.parameters if found.name == name), None)

    def parts(self) -> Iterator[Part]:
        yield Part(*self.key, self.identifier, (self.old_name,) if self.old_name else ())

    def outputs(self) -> Outputs:
        return {}

    def carried_on(self, lookups: Lookups) -> Self:
        existing = lookups.state.cloud.get(self.key)
        fixed = {"family": self.family, "description": self.description}
        held = dict(fixed)
        if existing:
            # An import gives no input for a default, such as "Managed by Terraform".
            held = {key: str(existing.output(key) or existing.input(key)) for key in fixed}
        held["family"] = held["family"].lower()
        changed = [key for key, value in fixed.items() if held[key] != value]
        if changed and self.key in map(_attached_to, lookups.state.cloud.values()):
            raise Failure.of(
                "group_in_use",
                f"a new `{changed[0]}` replaces parameter group {self.identifier}, which is in use",
                "Give the changed group a new `name`. For a major upgrade of a database, keep "
                "the old file as `old_parameter_group` until it is done.",
            )
        return self


def require_successor(lookups: Lookups, user: Resource, wanted: str | None) -> None:
    """Refuses to name no group: the old one would stay attached, and could not be deleted."""
    key = _attached_to(user)
    if wanted is None and key and (group := lookups.state.cloud.get(key)):
        raise Failure.of(
            "group_in_use",
            f"{user.name} would stay attached to parameter group {group.input('name')}",
            f"Set `parameter_group_name: default.{group.input('family')}` in `overrides`.",
        )


def _attached_to(resource: Resource) -> ResourceKey | None:
    service = resource.type.removeprefix("aws:").partition("/")[0]
    group_type, name = GROUP_TYPES.get(service), resource.input("parameterGroupName")
    return ResourceKey(group_type, f"{name}@{resource.input('region')}") if group_type else None


def parameter_group(
    entry: Entry, service: Literal["rds", "elasticache"], field: str, path: str, home: Home
) -> ParameterGroupSpec:
    """Returns the group in the file that `field` names, and adds it to `entry.shared`."""
    file = entry.file(path, ParameterGroupFile, entry.at(field))
    node = entry.inventory.resource(path, entry.at(field))
    # ElastiCache has its names in lower case, and the provider sends those of RDS so.
    written = (p if service == "rds" else p.but(name=p.name.lower()) for p in file.parameters)
    parameters = sorted(written, key=lambda parameter: parameter.name)
    if service == "rds":
        name = file.name or f"{entry.identifier}-pg"
        old_name = file.identifier or name
    elif file.name:
        name, is_default = file.name, home.region == entry.account.resources_default_region
        old_name = name if is_default else f"{name}-{home.region}"
    else:
        raise entry.fault(node.origin(), "a cache's parameter group needs a `name`", "Set it.")
    if re.search("_|--|-$", name):
        remedy = "Give it a `name` of letters, digits and single hyphens, with none at the end."
        raise entry.fault(node.origin("name"), f"AWS refuses the group's name {name}", remedy)
    uses = Counter(parameter.name.lower() for parameter in parameters)
    for parameter in parameters:
        origin = node.origin("parameters")
        if uses[parameter.name.lower()] > 1:
            raise entry.fault(origin, f"`{parameter.name}` is listed twice", "Keep one.")
        if service == "elasticache" and parameter.apply_method:
            message = f"`apply_method` of `{parameter.name}` cannot be translated for ElastiCache"
            raise entry.fault(origin, message, "Remove it.", "untranslatable_key")
        if parameter.name == LOGICAL_REPLICATION and parameter.apply_method != "pending-reboot":
            message = f"`{LOGICAL_REPLICATION}` changes only with a reboot"
            raise entry.fault(origin, message, "Give it `apply_method: pending-reboot`.")
    group = ParameterGroupSpec(
        # AWS stores the name in lower case.
        identifier=name.lower(),
        home=home.but(own_tags={}),
        service=service,
        family=file.family.lower(),
        description=file.description,
        parameters=tuple(parameters),
        old_name=old_name,
    )
    group = group.but(parameters=tuple(_typed(entry, group, node)))
    entry.shared.append(group)
    return group


def _typed(entry: Entry, group: ParameterGroupSpec, file: Node) -> Iterator[Parameter]:
    """Yields the parameters. An unquoted value keeps whichever of its two readings was applied."""
    typed = typed_content(entry.inventory, file.file)
    key = "parameter" if file.get("parameters") is None else "parameters"
    nodes, values = (
        listed if isinstance(listed, list) else [listed] for listed in (file[key], typed.get(key))
    )
    readings = {
        str(node["name"]).lower(): (text, node.origin("value"))
        for node, value in zip(nodes, values, strict=False)
        if isinstance(node, Node) and isinstance(value, dict)
        if (text := terraform_text(value.get("value"))) is not None
    }
    applied = entry.applied.parameters(group.key, group.old_name or group.identifier)
    for parameter in group.parameters:
        name, written = parameter.name.lower(), parameter.value
        as_yaml, origin = readings.get(name, (written, file.origin()))
        usual = (
            written if as_yaml == written else for_new_group(group.family, name, written, as_yaml)
        )
        value = applied[name] if applied.get(name) in (written, as_yaml) else usual
        if value not in (written, usual):
            message = (
                f"parameter group {group.identifier} keeps `{value}` for `{name}`, which is "
                f"what qontract-reconcile made of `{written}`"
            )
            remedy = (
                f"To make the change, write `'{written}'` in quotes. Otherwise write `{value}`."
            )
            entry.warn(origin, message, remedy, KEPT)
        yield parameter.but(value=value)


KIND = Buildable(
    spec=ParameterGroupSpec,
    files={"parameter-group": ParameterGroupFile},
)
