"""One resource of a stack's exported state, and the secrets in it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from moorings.contract.keys import ResourceKey
from moorings.contract.names import name_in
from moorings.problems import Failure
from moorings.support.redaction import scrub

MASK = "[secret]"
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""Pulumi's stand-in for a value that only the apply will know."""

_SIGNATURE_KEY = "4dabf18193072939515e22adb298388d"
_SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"
_ARCHIVE_SIGNATURE = "0def7320c3a5731c473e5ecbe6d01bc7"


@dataclass(frozen=True)
class Resource:
    urn: str
    type: str
    id: str
    parent: str
    provider: str
    is_custom: bool
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    is_unfinished: bool = False
    """Half made, or half replaced."""
    is_gone: bool = False
    """Deleted to make room for a replacement that then failed."""
    dependencies: tuple[str, ...] = ()
    deleted_with: str = ""
    """The resource whose deletion takes this one along, so that the engine only forgets it."""
    created: str = ""
    """When the engine made or imported it."""

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> Self:
        return cls(
            raw["urn"],
            raw["type"],
            raw.get("id", ""),
            raw.get("parent", ""),
            raw.get("provider", ""),
            raw.get("custom", False),
            raw.get("inputs") or {},
            raw.get("outputs") or {},
            any(raw.get(mark) for mark in ("initErrors", "delete", "pendingReplacement", "taint")),
            bool(raw.get("pendingReplacement")),
            tuple(raw.get("dependencies") or ()),
            raw.get("deletedWith", ""),
            raw.get("created") or "",
        )

    @property
    def name(self) -> str:
        return name_in(self.urn)

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(self.type, self.name)

    @property
    def provider_urn(self) -> str:
        return self.provider.rpartition("::")[0]

    @property
    def is_cloud(self) -> bool:
        return self.is_custom and not self.type.startswith("pulumi:")

    def input(self, name: str) -> Any:
        """Returns an input with its secrets in the clear, or None if there is no such input."""
        return _revealed(self.inputs.get(name))

    def output(self, name: str) -> Any:
        """Returns an output with its secrets in the clear, or None if there is no such output."""
        return _revealed(self.outputs.get(name))

    def secret_texts(self) -> Iterator[str]:
        """Yields each text in the resource that Pulumi keeps encrypted."""
        return _texts([self.inputs, self.outputs], is_secret=False)


def sealed(value: Any) -> dict[str, str]:
    """Wraps a value as a decrypted secret of an exported state. An import encrypts it."""
    return {_SIGNATURE_KEY: _SECRET_SIGNATURE, "plaintext": json.dumps(value)}


def is_encrypted(value: Any) -> bool:
    return _is_envelope(value) and "plaintext" not in value


def has_secret(value: Any) -> bool:
    return _SIGNATURE_KEY in json.dumps(value)


def masked(value: Any) -> Any:
    """Returns the value with `MASK` in place of each secret, whether or not it is encrypted."""
    if _is_envelope(value):
        return MASK
    if isinstance(value, Mapping):
        return {masked(key): masked(part) for key, part in value.items()}
    if isinstance(value, list):
        return [masked(part) for part in value]
    return scrub(value) if isinstance(value, str) else value


def with_secrets(value: Any, make: Callable[[Any], Any]) -> Any:
    """Returns the value with `make(plain value)` in place of each decrypted secret."""
    if _is_envelope(value):
        return make(_revealed(value))
    if isinstance(value, Mapping):
        return {key: with_secrets(part, make) for key, part in value.items()}
    return [with_secrets(part, make) for part in value] if isinstance(value, list) else value


def is_archive(value: Any) -> bool:
    """Returns whether it is Pulumi's reference to an archive, which has its `hash` and `path`."""
    return isinstance(value, Mapping) and value.get(_SIGNATURE_KEY) == _ARCHIVE_SIGNATURE


def _is_envelope(value: Any) -> bool:
    return isinstance(value, Mapping) and value.get(_SIGNATURE_KEY) == _SECRET_SIGNATURE


def _revealed(value: Any) -> Any:
    if _is_envelope(value):
        if is_encrypted(value):
            message = "the state holds a secret that was not decrypted"
            raise Failure.of("state_damaged", message, "Check the stack's secrets provider.")
        return _revealed(json.loads(value["plaintext"]))
    if isinstance(value, Mapping):
        return {key: _revealed(part) for key, part in value.items()}
    return [_revealed(part) for part in value] if isinstance(value, list) else value


def _texts(value: Any, *, is_secret: bool) -> Iterator[str]:
    if _is_envelope(value):
        yield from _texts(_revealed(value), is_secret=True)
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part, is_secret=is_secret)
    elif is_secret and value and isinstance(value, str):
        yield value
