"""One account, member, zone, record, script or log setting, as the engine and the state know it."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from moorings.contract.item import Item, ProgramOutputs, ProviderFor, ResourceFinder, Sighted
from moorings.contract.keys import Address, ResourceKey
from moorings.contract.plan import Change, Exposure
from moorings.contract.resource import UNKNOWN, Resource
from moorings.contract.state import StackState
from moorings.integrations.cloudflare import RESOURCES, old_name, types, validation
from moorings.integrations.cloudflare.entries_in_state import REPLACED
from moorings.integrations.cloudflare.specs import (
    AnySpec,
    LogSpec,
    MemberSpec,
    RecordSpec,
    ScriptSpec,
    Spec,
    Stored,
    ZoneSpec,
    terraform_name,
)
from moorings.publish.target import SecretTarget

if TYPE_CHECKING:
    import pulumi

S = TypeVar("S", bound=Spec)
# They say where a resource is, or repeat its name or the item's summary.
_ROUTINE = ("zoneId", "accountId", "account", "settingId", "scriptName", "email", "roles")
_BOOKKEEPING = ("etag", "modifiedOn")


class Credentials(Stored):
    """Where an account's token is, so that its stacks can be emptied after its file is gone."""

    path: str
    version: int | None = None


class CloudflareItem(Item):
    FORMAT_VERSION = 1
    NEVER_MADE = frozenset({types.ACCOUNT})
    UNREVIEWED = frozenset({"file", "credentials"})
    NOUNS: ClassVar[Mapping[str, str]] = {token: facts.noun for token, facts in types.TYPES.items()}
    IMPLIED = frozenset(
        {types.MEMBER, types.RECORD, types.ZONE, types.SCRIPT, types.JOB}
        | {types.CHALLENGE, types.RETENTION}
    )

    spec: AnySpec
    account_id: str | None = None
    credentials: Credentials | None = None
    """Neither is set on a record, which its zone outlasts."""
    target: SecretTarget | None = None

    @property
    def key(self) -> str:
        return f"{self.spec.kind}/{self.spec.resource.name}"

    @property
    def is_recognisable(self) -> bool:
        """Cloudflare has no tags. A zone file's records count as ours if they are as declared."""
        of_a_zone_file = {types.ZONE, types.SUBSCRIPTION, types.RECORD}
        return all(key.type in of_a_zone_file for key in self.resources())

    @property
    def needs(self) -> Sequence[str]:
        spec = self.spec
        if not isinstance(spec, RecordSpec):
            return ()
        return [f"zone/{spec.domain}", *(f"record/{spec.resource_in(s).name}" for s in spec.after)]

    def depends_on(self, other: Self) -> bool:
        spec, theirs = self.spec, other.spec
        if isinstance(spec, ZoneSpec) and isinstance(theirs, ScriptSpec):
            return any(route.script == theirs.name for route in spec.routes)
        if isinstance(spec, LogSpec) and isinstance(theirs, ZoneSpec):
            return spec.domain == theirs.domain
        if isinstance(spec, RecordSpec) and isinstance(theirs, RecordSpec):
            return spec.domain == theirs.domain and theirs.slot in (*spec.after, *spec.succeeds)
        return other.key in self.needs

    def may_be_meant_by(self, name: str, file: str | None, *, is_recorded: bool) -> bool:
        spec = self.spec
        # An error names the records that it may concern, and those of a held zone stay with it.
        if is_recorded or isinstance(spec, RecordSpec):
            return False
        if isinstance(spec, ZoneSpec):
            identifier, is_alike = spec.identifier, "." in name and "/" not in name
        else:
            suffix = f"-{spec.kind.replace('_', '-')}"
            identifier = self.name.removesuffix(suffix)
            is_alike = isinstance(spec, MemberSpec) or name.endswith(suffix)
        return name.startswith(f"{identifier}-") or (is_alike and file in (None, self.file))

    @property
    def summary(self) -> str:
        return self.spec.summary

    @property
    def destination(self) -> SecretTarget | None:
        return self.target

    @property
    def output_path(self) -> str:
        return f"{old_name(RESOURCES)}/{self.target.place}" if self.target else ""

    def with_spec(self, spec: Spec) -> Self:
        return self.model_copy(update={"spec": spec})

    def resources(self) -> Mapping[ResourceKey, None]:
        return dict.fromkeys(self.spec.parts())

    def addresses(self, resource: Resource) -> Sequence[Address]:
        # After a failed update, the stored spec may omit a resource that is still to be deleted.
        key = ResourceKey(resource.type, resource.name.partition(REPLACED)[0])
        name = self.spec.parts().get(key) or terraform_name(key.name)
        addresses = [Address(types.TYPES[resource.type].terraform, name)]
        if resource.type == types.TIERED_CACHING:
            addresses.append(Address(types.TYPES[types.SMART_TIERS].terraform, name))
        return list(dict.fromkeys((*addresses, *self.spec.wider_addresses())))

    def remains(self, resource: Resource, *, is_item_gone: bool) -> str:
        facts = types.TYPES[resource.type]
        if not facts.remains or (is_item_gone and isinstance(self.spec, ZoneSpec)):
            return ""
        return f"{facts.noun} {resource.name} is only forgotten: {facts.remains}"

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        if resource.type == types.ZONE and op in ("delete", "replace"):
            return f"{resource.name} stops resolving; records that others made there go with it"
        if resource.type == types.RECORD and op == "replace":
            return f"{resource.output('name')} loses its old record just before it gets the new one"
        if resource.type == types.PACK and op in ("delete", "replace"):
            return f"hosts that only pack {resource.name} covers lose their certificate"
        return ""

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Names a member's roles, and hides a script's code, whose repository may be private."""
        spec, values = self.spec, {k: v for k, v in values.items() if k not in _BOOKKEEPING}
        if isinstance(spec, MemberSpec) and isinstance(values.get("roles"), list):
            roles = (spec.role_names.get(role, role) for role in map(str, values["roles"]))
            return {**values, "roles": sorted(roles)}
        if isinstance(spec, ScriptSpec) and isinstance(values.get("content"), str):
            digest = hashlib.sha256(values["content"].encode()).hexdigest()
            return {**values, "content": f"code with SHA-256 {digest[:12]}"}
        return dict(values)

    def sighted(self, key: ResourceKey) -> Mapping[str, Sighted]:
        seen = self.spec.seen_variables if isinstance(self.spec, ScriptSpec) else None
        return {"bindings": seen} if seen else {}

    def worth_noting(self, type_token: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        return {k: value for k, value in inputs.items() if k not in _ROUTINE and value != UNKNOWN}

    def exposures(self, change: Change) -> Iterator[Exposure]:
        is_kept = change.op in ("update", "replace")
        if is_kept and change.old.get("proxied") and not change.new.get("proxied"):
            yield Exposure("internet", "is no longer proxied, so DNS gives its origin away")
        if change.type == types.MEMBER:
            gained = sorted({*change.new.get("roles", ())} - {*change.old.get("roles", ())})
            if gained:
                text = f"gets {', '.join(gained)} in the Cloudflare account"
                yield Exposure("account", text, is_about_item=True)

    def outputs(self, resources: Mapping[ResourceKey, Resource]) -> Mapping[str, str | None]:
        """Returns a zone's validation records, or nothing until a pack has asked for one."""
        # An empty value would mislead.
        if not isinstance(spec := self.spec, ZoneSpec):
            return {}
        template = (self.target and self.target.template) or {}
        with_all = any(validation.ALL_FOR_EACH_NAME in text for text in template.values())
        made = [(p, resources.get(spec.part(types.PACK, p.label))) for p in spec.packs]
        packs = [(pack, resource) for pack, resource in made if resource]
        if len(packs) == len(made):
            return validation.outputs_of(packs, with_all=with_all)
        names = [host.removeprefix("*.") for pack in spec.packs for host in pack.hosts]
        if with_all or len({*names}) < len(names):
            return dict.fromkeys((validation.ONE_FOR_EACH_NAME, validation.ALL_FOR_EACH_NAME))
        return {validation.ONE_FOR_EACH_NAME: None}

    def declare(
        self, parent: "pulumi.Resource", provider_for: ProviderFor, neighbours: ResourceFinder
    ) -> ProgramOutputs:
        from moorings.integrations.cloudflare.components import declare

        declare(self.key, self.spec, self.account_id or "", parent, neighbours)
        return {}


def items_in(state: StackState) -> list[CloudflareItem]:
    return [item for item in state.items.values() if isinstance(item, CloudflareItem)]


def specs_of(kind: type[S], items: Iterable[CloudflareItem]) -> list[S]:
    return [item.spec for item in items if isinstance(item.spec, kind)]
