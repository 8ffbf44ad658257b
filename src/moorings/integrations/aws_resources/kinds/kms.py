"""kms: a key and its alias."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.arguments import (
    Arguments,
    Document,
    EntryValues,
    Lifecycle,
    One,
    Timeouts,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.kms_removals import ON_REMOVAL
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.objections import Objection, Objections, outside
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.policies import as_aws_keeps_it, objections_to
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.integrations.aws_resources.spec import KMS_KEY, KeyRef, Spec
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.inventory.values import matching
from moorings.problems import Origin
from moorings.sources.shapes import JSON, fields

ALIAS = "aws:kms/alias:Alias"

_DESCRIPTION = "app-interface created KMS key"
_USAGES = {
    "SYMMETRIC": ("ENCRYPT_DECRYPT",),
    "RSA": ("ENCRYPT_DECRYPT", "SIGN_VERIFY"),
    "ECC": ("SIGN_VERIFY", "KEY_AGREEMENT"),
    "HMAC": ("GENERATE_VERIFY_MAC",),
}


class KeyArguments(Arguments):
    bypass_policy_lockout_safety_check: bool | None = None
    custom_key_store_id: str | None = None
    customer_master_key_spec: str | None = None
    deletion_window_in_days: Annotated[int, Field(ge=7, le=30)] | None = None
    description: str = _DESCRIPTION
    enable_key_rotation: bool | None = None
    is_enabled: bool | None = None
    key_usage: Annotated[str, AfterValidator(str.upper)] | None = None
    multi_region: bool | None = None
    policy: Document | None = None
    rotation_period_in_days: int | None = None
    xks_key_id: str | None = None


class KmsValues(KeyArguments, EntryValues):
    OWN = ("defaults", "region")
    REFUSED: ClassVar[Mapping[str, str]] = {
        "name": "A key has no name, and its alias follows the `identifier`: remove it."
    }

    identifier: Annotated[
        str, matching(r"(?!aws/)[\w/-]{1,250}", "a key's alias", "Use letters, digits and `/_-`.")
    ]
    lifecycle: One[Lifecycle] | None = None
    timeouts: One[Timeouts] | None = None


class KeySpec(Spec):
    kind: Literal["kms"] = "kms"
    arguments: KeyArguments = Field(default_factory=KeyArguments)
    timeouts: Timeouts | None = None

    @property
    def alias(self) -> str:
        return f"alias/{self.identifier}"

    def parts(self) -> Iterator[Part]:
        yield Part(KMS_KEY, self.identifier)
        yield Part(ALIAS, self.identifier, self.alias)

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        return self.arguments.inputs()

    def declared(self, key: ResourceKey) -> set[str]:
        is_filled_in = self.arguments.description == _DESCRIPTION
        return set(self.arguments.inputs()) - ({"description"} if is_filled_in else set())

    def outputs(self) -> Outputs:
        return {"key_id": Attribute(KMS_KEY, self.identifier, ("key_id",))}


def spec_of(entry: Entry, values: KmsValues) -> KeySpec:
    entry.refuse(_objections(values))
    key, origin = ResourceKey(KMS_KEY, entry.identifier), entry.at("lifecycle")
    return KeySpec(
        guards=guards_of(entry, values.lifecycle, [key], KeyArguments, origin) or None,
        identifier=entry.identifier,
        home=entry.home(values.region),
        arguments=KeyArguments.among(values, policy=as_aws_keeps_it(values.policy)),
        timeouts=values.timeouts,
    )


def _objections(key: KeyArguments) -> Objections:
    yield from objections_to("policy", key.policy, "key")
    yield from outside(key, rotation_period_in_days=(90, 2560))
    kind = key.customer_master_key_spec or "SYMMETRIC_DEFAULT"
    usages = _USAGES.get(kind.partition("_")[0])
    if usages and (key.key_usage or "ENCRYPT_DECRYPT") not in usages:
        at = "key_usage" if key.key_usage else "customer_master_key_spec"
        yield Objection(at, f"a {kind} key has another use", f"Set `key_usage: {usages[0]}`.")
    if key.enable_key_rotation and kind != "SYMMETRIC_DEFAULT":
        yield Objection("enable_key_rotation", f"AWS cannot rotate a {kind} key", "Remove it.")
    if key.rotation_period_in_days and key.enable_key_rotation is None:
        remedy = "Set `enable_key_rotation: true`."
        yield Objection("rotation_period_in_days", "a period needs rotation", remedy)


def key_named(entry: Entry, name: str | None, region: str, named_at: Origin) -> KeyRef | None:
    """Returns the key that an entry names by its ARN, or by the identifier of a kms entry."""
    if not name:
        return None
    if name.startswith("arn:"):
        return KeyRef(arn=name)
    if ("kms", name) in entry.siblings.set_aside:
        return KeyRef(entry=name, is_set_aside=True)
    key = entry.sibling("kms", name, named_at)
    entry.require_region(region, key, KmsValues, f"key {name}", named_at)
    return KeyRef(entry=name)


def _shortenings(live: Values, wanted: Values) -> Iterator[Shortening]:
    if live.get("isEnabled") is not False and wanted.get("isEnabled") is False:
        yield Shortening("is_enabled", "disables it, so that nothing encrypted with it can be read")


_KEY = CloudType(
    "aws_kms_key",
    "KMS key",
    "all data that is encrypted with it",
    is_store=True,
    is_created_first=True,
    tags=TagCall("kms", "ListResourceTags", "KeyId", "keyId", prefix="Tag"),
    importing=Importing(
        carried=("bypass_policy_lockout_safety_check",),
        as_declared=("bypass_policy_lockout_safety_check", "deletion_window_in_days"),
    ),
    reset=(
        *("description", "enable_key_rotation", "is_enabled"),
        *("custom_key_store_id", "customer_master_key_spec", "key_usage", "xks_key_id"),
    ),
    on_removal=ON_REMOVAL,
    shortenings=_shortenings,
    unseen_by_drift="keys' grants and further aliases",
)
_ALIAS = CloudType(
    "aws_kms_alias", "key alias", is_implied=True, find=FindCall("kms", "DescribeKey", "KeyId")
)

KIND = Kind(
    spec=KeySpec,
    values=KmsValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceKMS_v1",
    graphql_fields=fields("region defaults managed_by_erv2 delete", overrides=JSON),
    types={KMS_KEY: _KEY, ALIAS: _ALIAS},
)
