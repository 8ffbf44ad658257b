"""One entry of a namespace, with what a kind needs to make a spec of it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, cast

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import NOT_SUPPORTED, OWNER
from moorings.integrations.aws_resources.arguments import Arguments, EntryValues, spellings
from moorings.integrations.aws_resources.layers import Expressions, Layered, unescaped
from moorings.integrations.aws_resources.misreadings import KEPT, Applied, Doubt, doubts_in
from moorings.integrations.aws_resources.namespaces import (
    App,
    Checked,
    Common,
    Environment,
    Placement,
    Provisioner,
)
from moorings.integrations.aws_resources.objections import Objection
from moorings.integrations.aws_resources.spec import Home, Overruled, Spec
from moorings.inventory import Inventory
from moorings.inventory.base import Model, near_miss
from moorings.inventory.identity import partition_of
from moorings.inventory.parser import Node, Value, is_true
from moorings.problems import Failure, Origin, Problem
from moorings.support.words import did_you_mean

V = TypeVar("V", bound=EntryValues)
A = TypeVar("A", bound=Arguments)

_MAX_TAGS = 50
_TAG_NAMES = {"appCode": "app-code", "costCenter": "cost-center", "servicePhase": "service-phase"}
_FOR_OTHER_TOOLS = frozenset({"database_access", "grafana_datasource", "mirror", "$schema"})
_KNOWN_TO_QONTRACT = ("delete", "overrides", "region")
_COMPUTED = {
    "identifier": "The entry's `identifier` counts.",
    "tags": "Move them to the entry's own `tags`.",
}


@dataclass
class Siblings:
    """All entries of one account, which may name each other."""

    managed: list["Entry"] = field(default_factory=list)
    set_aside: set[tuple[str, str]] = field(default_factory=set)
    """Kind and identifier of those that are left to another system."""

    def of_kind(self, kind: str) -> Iterator["Entry"]:
        return (entry for entry in self.managed if entry.kind == kind)

    def find(self, kind: str, identifier: str) -> "Entry | None":
        return next((e for e in self.of_kind(kind) if e.identifier == identifier), None)


@dataclass(eq=False, repr=False)
class Entry:
    common: Common
    namespace: Placement
    account: Provisioner
    inventory: Inventory
    siblings: Siblings
    applied: Applied

    def __post_init__(self) -> None:
        self.kind, self.identifier = self.common.provider, self.common.identifier
        self.warnings: list[Problem] = []
        self.shared: list[Spec] = []
        """The specs that it needs and other entries may need too, such as parameter groups."""
        self.overruled: dict[str, Overruled] = {}
        self.refused_if_new: list[tuple[ResourceKey, Problem]] = []
        self.unknown_fields: list[Problem] = []
        """The errors that it has for as long as its resource does not exist."""
        self._merged: Node = self.common.place
        self._values: EntryValues | None = None

    def at(self, *keys: str) -> Origin:
        """Returns where the merged value was written, for the first of these keys that is set."""
        key = next((key for key in keys if key in self._merged), None)
        return self._merged.origin(key) if key else self.common.at(keys[0])

    def block(self, key: str) -> Node:
        """Returns a block of its values as it was written, for the places of the keys inside."""
        value = self._merged[key]
        block = value[0] if isinstance(value, list) else value
        assert isinstance(block, Node)
        return block

    def fault(self, key: str | Origin, message: str, remedy: str, code: str = "") -> Failure:
        origin = self.at(key) if isinstance(key, str) else key
        return Failure.of(code or "invalid_value", f"{self.identifier}: {message}", remedy, origin)

    def refuse(
        self, objections: Iterable[Objection], file: tuple[type[Arguments], Node] | None = None
    ) -> None:
        """Fails with all the objections to its values, or to a file that it has read."""
        model, node = file or (type(self._values), self._merged)
        fields = model.model_fields if issubclass(model, Arguments) else {}

        def place(at: str | Origin) -> Origin:
            if isinstance(at, Origin):
                return at
            keys = spellings(at, fields[at]) if at in fields else [at]
            # Of two names for one argument, the one that was laid last counts.
            return node.origin(next((key for key in reversed(node) if key in keys), ""))

        problems: list[Problem] = []
        for at, message, remedy, if_new in dict.fromkeys(objections):
            [problem] = self.fault(place(at), message, remedy).problems
            self.refused_if_new += ((key, problem) for key in if_new)
            problems += () if if_new else (problem,)
        if problems:
            raise Failure(*problems)

    def warn(self, origin: Origin, message: str, remedy: str, code: str = "no_effect") -> None:
        self.warnings.append(Problem(code, message, remedy, origin, "warning"))

    def kept(self, doubt: Doubt, origin: Origin) -> str | None:
        """Returns the value that the entry keeps in place of a written one, and says so."""
        if (kept := self.applied.kept(self.common.place, doubt)) is not None:
            self.overruled[doubt.key] = Overruled(written=doubt.written, kept=kept)
            message = (
                f"{self.identifier} keeps {f'`{kept}`' if kept else 'an empty value'} in place of "
                f"`{doubt.key}: {doubt.written}`, since qontract-reconcile {doubt.why}"
            )
            self.warn(origin, message, doubt.remedy.replace("{kept}", kept), KEPT)
        return kept

    def values(self, model: type[V]) -> V:
        if self._values is None:
            merged = unescaped(self._merge(model), model.VERBATIM, self.expressions)
            self._merged = self._with_kept(merged, model)
            self._values = self.inventory.read(self._merged, model)
            if model.IS_CLOSED_IF_NEW:
                self._check_open_blocks(self._values)
        return cast(V, self._values)

    def _with_kept(self, merged: Layered, model: type[EntryValues]) -> Layered:
        is_read = bool(self.account.supported_deployment_regions) and self.kind != "sns"
        for doubt in [*doubts_in(merged, model.RENAMED, self.inventory, is_region_read=is_read)]:
            origin = merged.origin(doubt.key)
            if (kept := self.kept(doubt, origin)) is not None:
                merged.put(doubt.key, kept, origin)
        return merged

    @property
    def expressions(self) -> Expressions:
        return Expressions(self.account.partition, self.account.uid)

    def file(self, path: str, model: type[A], named_at: Origin) -> A:
        """Reads a file below resources/, with no overrides laid over it."""
        node = self.inventory.resource(path, named_at)
        content = Layered(node.origin())
        content.lay(node, [key for key in node if key != "$schema"])
        return self.inventory.read(unescaped(content, (), self.expressions), model)

    def home(self, region: str | None, key: str = "region") -> Home:
        account, supported = self.account, self.account.supported_deployment_regions
        if region and supported and region not in supported and "region" not in self.overruled:
            message = f"account {account.name} does not list {region} for deployments"
            remedy = f"Use one of {', '.join(supported)}, or add it in {account.at().file}."
            raise self.fault(key, message, remedy, "unsupported_region")
        region = region or account.resources_default_region
        if partition_of(region) != account.partition:
            message = f"{region} is not in partition {account.partition} of account {account.name}"
            raise self.fault(key, message, "Correct the region, or the account's `partition`.")
        home = Home(
            account_id=account.uid,
            region=region,
            partition=account.partition,
            account_tags=self.inventory.default_tags(account),
            own_tags=self._own_tags,
        )
        if len(home.tags) > _MAX_TAGS:
            message = f"{len(home.tags)} tags in all, and AWS takes {_MAX_TAGS}"
            raise self.fault(self.common.at("tags"), message, "Remove some.")
        return home

    def sibling(self, kind: str, identifier: str, named_at: Origin) -> "Entry":
        if found := self.siblings.find(kind, identifier):
            return found
        known = [entry.identifier for entry in self.siblings.of_kind(kind)]
        remedy = did_you_mean(identifier, known) + "Give the `identifier` of one."
        if (kind, identifier) in self.siblings.set_aside:
            remedy = "That entry is left to another system; hand this one over with it."
        message = f"account {self.account.name} manages no {kind} entry `{identifier}`"
        raise self.fault(named_at, message, remedy, "broken_ref")

    def require_region(
        self, region: str, other: "Entry", model: type[EntryValues], what: str, named_at: Origin
    ) -> None:
        """Fails unless `other`, whose values `model` reads, is in this region."""
        if (theirs := other.home(other.values(model).region).region) != region:
            message = f"{what} is in {theirs}, and AWS needs it in {region}"
            raise self.fault(named_at, message, "Put both in one region.")

    def output_keys(
        self, pairs: Iterable[tuple[str, str, Origin]], *reserved: str
    ) -> dict[str, str]:
        """Returns the outputs whose keys the entry chooses, spelled as qontract-reconcile does."""
        found: dict[str, str] = {}
        for written, value, origin in pairs:
            key = written.replace("db_", "db.") if written.startswith("db") else written
            if re.search("__|qrtf", key):
                message = f"the output key `{key}` has never reached a Secret as it is written"
                raise self.fault(origin, message, "Choose one without `__` and `qrtf`.")
            if key in (*found, *reserved, "aws_access_key_id", "aws_secret_access_key"):
                raise self.fault(origin, f"two outputs have the key `{key}`", "Rename this one.")
            found[key] = value
        return found

    @cached_property
    def _own_tags(self) -> dict[str, str]:
        get, namespace = self.inventory.get, self.namespace
        app, environment = get(namespace.app, App), get(namespace.environment, Environment)
        tags = {
            "managed_by_integration": OWNER,
            "cluster": namespace.cluster_name(self.inventory) if namespace.cluster else None,
            "namespace": namespace.name,
            "environment": environment.name,
            "app": app.name,
            "app-code": app.app_code,
            "cost-center": environment.cost_center or app.cost_center,
            "service-phase": environment.service_phase,
        }
        if isinstance(own := self.common.place.get("tags"), Node):
            tags |= {_TAG_NAMES.get(key, key): str(value) for key, value in unescaped(own).items()}
        return {key: value for key, value in tags.items() if value is not None}

    def _merge(self, model: type[EntryValues]) -> Layered:
        node = self.common.place
        merged = Layered(node.origin())
        own = set(model.OWN)
        if "defaults" in own and "overrides" not in model.UNREAD:
            own.add("overrides")
        self._check_fields(own, model)
        if "defaults" in own:
            self._lay_defaults_and_overrides(merged, model)
        given = [key for key in node if key in own and node[key] is not None]
        merged.lay(node, ["identifier", *(k for k in given if k not in ("defaults", "overrides"))])
        self._drop_idle(merged, model)
        for key in (key for key in model.LEFT_OUT if _asks(node.get(key) or merged.get(key))):
            raise Failure.of(
                NOT_SUPPORTED,
                f"`{key}` of {self.kind} is not supported yet",
                f"Remove it, or list {self.kind} in the setting `unmanaged_kinds`.",
                (node if node.get(key) else merged).origin(key),
            )
        return merged

    def _drop_idle(self, merged: Layered, model: type[EntryValues]) -> None:
        node = self.common.place
        for key in (key for key in model.IGNORED if merged.get(key) is not None):
            message = f"`{key}` has no effect on this {self.kind} entry, as in qontract-reconcile"
            self.warn(merged.origin(key), message, "Remove it.")
        for key in (key for key in model.LEFT_OUT if key in merged and not _asks(merged[key])):
            del merged[key]
        if self.common.tags and not model.TAKES_TAGS:
            message = f"`tags` have no effect on this {self.kind} entry, as in qontract-reconcile"
            self.warn(node.origin("tags"), message, "Remove them.")

    def _lay_defaults_and_overrides(self, merged: Layered, model: type[EntryValues]) -> None:
        node = self.common.place
        path = node.get("defaults")
        overrides = None if "overrides" in model.UNREAD else node.get("overrides")
        if not isinstance(path, str):
            remedy = "Name a file below resources/, such as /terraform/rds.yml."
            raise self.fault("defaults", "`defaults` is missing or not a path", remedy)
        merged.lay_defaults(self.inventory.resource(path, node.origin("defaults")))
        if isinstance(overrides, Node):
            merged.lay(overrides, overrides)
        elif overrides is not None:
            raise self.fault("overrides", "`overrides` is no mapping", "Write `key: value` lines.")
        for key in _COMPUTED.keys() & merged.keys():
            self.warn(merged.origin(key), f"`{key}` has no effect here", _COMPUTED[key])
            del merged[key]

    def _check_fields(self, own: set[str], model: type[EntryValues]) -> None:
        node = self.common.place
        known = frozenset({*own, *model.LEFT_OUT, *Common.model_fields}) - {"place"}
        for key in (key for key in node if key not in known | _FOR_OTHER_TOOLS):
            if (meant := near_miss(key, known)) and meant not in node:
                # An error: a misspelt `replica_source` would make a new, empty database.
                message, remedy = f"unknown field `{key}`", f"Did you mean `{meant}`?"
                raise Failure.of("misspelt_field", message, remedy, node.origin(key))
            other = "`overrides`" if "overrides" in own else "the `defaults` file"
            remedy = "Remove it" + (f", or move it to {other}." if "defaults" in own else ".")
            if key == "delete":
                remedy = "It is for `managed_by_erv2` entries. To delete this one, remove it."
            is_unknown = key not in (*_KNOWN_TO_QONTRACT, *model.UNREAD)
            if model.IS_CLOSED_IF_NEW and is_unknown and node[key] is not None:
                remedy = model.REFUSED.get(key) or did_you_mean(key, known, 0.6) + remedy
                self._note_unknown(key, node, remedy)
            self.warn(node.origin(key), f"`{key}` has no effect on this {self.kind} entry", remedy)

    def _check_open_blocks(self, value: object) -> None:
        """Tells of unknown keys in the blocks whose models, shared with other files, drop them."""
        if isinstance(value, Model) and not isinstance(value, Checked):
            known, node = value.keys_read(), value.place
            for key in (k for k in node if k not in (*known, "vault") and node[k] is not None):
                remedy = did_you_mean(key, known, 0.6) + f"Use {', '.join(sorted(known))}."
                self.warn(node.origin(key), f"`{key}` has no effect here", remedy)
                self._note_unknown(key, node, remedy)
        elif isinstance(value, Arguments | tuple):
            for member in value if isinstance(value, tuple) else vars(value).values():
                self._check_open_blocks(member)

    def _note_unknown(self, key: str, node: Node, remedy: str) -> None:
        message = f"{self.identifier} is new, and would be made without `{key}`"
        self.unknown_fields.append(Problem("unknown_field", message, remedy, node.origin(key)))


def _asks(value: Value) -> bool:
    """Returns False for an empty field, and for a block with `enabled: false`."""
    if isinstance(value, Node) and "enabled" in value:
        return is_true(value, "enabled")
    return bool(value)
