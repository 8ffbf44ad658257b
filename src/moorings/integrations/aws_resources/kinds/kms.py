"""kms: a key and its alias."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.arguments import (
    Arguments,
    Document,
    EntryValues,
    One,
    Timeouts,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.spec import Attribute, Outputs, Part, Spec
from moorings.inventory.values import matching

_DESCRIPTION = "app-interface created KMS key"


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
    timeouts: One[Timeouts] | None = None


class KeySpec(Spec):
    kind: Literal["kms"] = "kms"
    arguments: KeyArguments = Field(default_factory=KeyArguments)
    timeouts: Timeouts | None = None

    @property
    def alias(self) -> str:
        return f"alias/{self.identifier}"

    def parts(self) -> Iterator[Part]:
        yield Part(types.KEY, self.identifier)
        yield Part(types.ALIAS, self.identifier, self.alias)

    def declared(self, key: ResourceKey) -> set[str]:
        is_filled_in = self.arguments.description == _DESCRIPTION
        return set(self.arguments.inputs()) - ({"description"} if is_filled_in else set())

    def outputs(self) -> Outputs:
        return {"key_id": Attribute(types.KEY, self.identifier, ("key_id",))}


def spec_of(entry: Entry) -> KeySpec:
    values = entry.values(KmsValues)
    return KeySpec(
        identifier=entry.identifier,
        home=entry.home(values.region),
        arguments=KeyArguments.among(values),
        timeouts=values.timeouts,
    )
