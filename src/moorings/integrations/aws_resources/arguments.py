"""Reads Terraform's argument names as pulumi_aws spells them. No key is dropped in silence."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast

from pydantic import AliasChoices, BeforeValidator, Field, ValidationInfo, model_validator
from pydantic.fields import FieldInfo

from moorings.integrations.aws_resources.spec import Value
from moorings.inventory.base import Fault, Reading
from moorings.inventory.forms import AlsoAlone, AlsoInAList, WrittenAs
from moorings.inventory.parser import Node
from moorings.inventory.values import Region, matching
from moorings.problems import Problem
from moorings.support.words import did_you_mean

UNTRANSLATABLE = "untranslatable_key"
SET_BY_MOORINGS = "Moorings sets this itself: remove it."

T = TypeVar("T")


class Arguments(Value):
    """A mapping whose fields have pulumi_aws's names."""

    REFUSED: ClassVar[Mapping[str, str]] = {}
    """Remedies for the keys that files are known to hold, and that have no translation."""

    @classmethod
    def among(cls, values: "Arguments", **changes: Any) -> Self:
        """Returns this class's fields of a subclass's values."""
        kept = {name: getattr(values, name) for name in cls.model_fields}
        return cast(Self, cls.model_construct(**kept | changes))

    def inputs(self) -> dict[str, Any]:
        """Returns the keyword arguments for the pulumi_aws class."""
        return self.model_dump(mode="json")

    @model_validator(mode="before")
    @classmethod
    def _from_node(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, Node):
            return data
        reading: Reading = info.context  # type: ignore[assignment]
        fields = _fields_by_key(cls)
        keys: dict[str, str] = {}
        for key in (key for key, value in data.items() if value is not None):
            origin, earlier = data.origin(key), keys.get(fields.get(key, ""))
            if key not in fields:
                message = f"`{key}` cannot be translated to an argument of this resource"
                remedy = cls.REFUSED.get(key) or (
                    did_you_mean(key, fields)
                    + "Correct or remove it; see docs/aws-resources.md#kinds."
                )
                reading.near_misses[origin] = Problem(UNTRANSLATABLE, message, remedy, origin)
            elif earlier and data.origin(earlier).file == origin.file:
                message = f"`{key}` and `{earlier}` are two names of one argument"
                reading.near_misses[origin] = Problem("duplicate_key", message, "Keep one.", origin)
            else:
                keys[fields[key]] = key
        return {key: data[key] for key in keys.values()}


def spellings(name: str, info: FieldInfo) -> list[str]:
    """Returns the keys under which a file may give a field."""
    alias = info.validation_alias
    keys = alias.choices if isinstance(alias, AliasChoices) else [alias or name]
    return list(map(str, keys))


@cache
def _fields_by_key(model: type[Arguments]) -> Mapping[str, str]:
    return {key: name for name, f in model.model_fields.items() for key in spellings(name, f)}


def spelled(*keys: str, default: Any = None) -> Any:
    """Returns a field with several names: its own, then Terraform's."""
    return Field(default, validation_alias=AliasChoices(*keys))


def _one(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _many(value: Any) -> Any:
    return [value] if isinstance(value, dict | str) else value


def _json_text(value: Any) -> str:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = None
    if not isinstance(value, dict):
        raise Fault("expected a mapping", "Write the document as YAML, or as valid JSON text.")
    return json.dumps(value, sort_keys=True)


# Terraform's JSON takes a block as a mapping or as a list, however many of it there may be.
One = Annotated[T, BeforeValidator(_one), AlsoInAList()]
Many = Annotated[tuple[T, ...], BeforeValidator(_many), AlsoAlone()]
_JsonText = Annotated[str, matching(r"\{[\s\S]*\}", "a document", "Write it as YAML or as JSON.")]
Document = Annotated[str, BeforeValidator(_json_text), WrittenAs(dict, _JsonText)]
Duration = Annotated[
    str, matching(r"(\d+(\.\d+)?[hms])+", "a duration", "Write one such as 40m or 1h30m.")
]
Identifier = Annotated[
    str,
    matching(
        r"[a-z0-9][a-z0-9-]{1,62}[a-z0-9]",
        "a usable identifier",
        "Use 3 to 64 of a-z, 0-9 and `-`, with no `-` at either end.",
    ),
]
UserName = Annotated[
    str, matching(r"[\w.-]{1,64}", "a user's name", "Use up to 64 letters, digits and `_.-`.")
]
AwsPolicyName = Annotated[
    str,
    matching(r"[\w+=,.@/-]+", "a policy's name", "Write one such as ReadOnlyAccess, not an ARN."),
]


class Timeouts(Arguments):
    create: Duration | None = None
    update: Duration | None = None
    delete: Duration | None = None


class Lifecycle(Arguments):
    create_before_destroy: bool = False
    prevent_destroy: bool = False
    ignore_changes: Many[str] = ()


class EntryValues(Arguments):
    """An entry's defaults file, `overrides` and own fields, merged."""

    OWN: ClassVar[tuple[str, ...]] = ()
    """The fields that the entry itself may set. With `defaults`, it needs that file."""
    VERBATIM: ClassVar[tuple[str, ...]] = ()
    """Own fields in which `${…}` is not Terraform's."""
    LEFT_OUT: ClassVar[tuple[str, ...]] = ()
    """Fields that ask for something that is not built."""
    IGNORED: ClassVar[tuple[str, ...]] = ()
    """Fields that files hold, and that qontract-reconcile does not apply either."""
    RENAMED: ClassVar[Mapping[str, str]] = {}
    """New names of arguments by their old ones, which qontract-reconcile lets win."""
    TAKES_TAGS: ClassVar[bool] = True
    UNREAD: ClassVar[tuple[str, ...]] = ()
    """Entry fields that qontract-reconcile accepts and never reads. They only get a warning."""
    IS_CLOSED_IF_NEW: ClassVar[bool] = False
    """An unknown field stops a new entry, which could be made more open than its author meant."""

    identifier: Identifier
    region: Region | None = None
    """Unset, it is the account's `resourcesDefaultRegion`."""
