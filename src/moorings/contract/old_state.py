"""A Terraform or OpenTofu state, read into values. No message quotes it: it holds passwords."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from moorings.contract.keys import Address
from moorings.problems import Failure, Origin
from moorings.support.encoding import decode
from moorings.support.redaction import conceal

_VERSION = 4
_PULL = "Give the state itself, as `terraform state pull` prints it."


class _Raw(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)


class _Instance(_Raw):
    attributes: dict[str, Any]
    index_key: int | str | None = None
    deposed: str | None = None


class _Block(_Raw):
    mode: str
    type: str
    name: str
    module: str | None = None
    instances: list[_Instance]


class _Output(_Raw):
    value: Any


class _File(_Raw):
    resources: list[_Block]
    outputs: dict[str, _Output] | None = None


@dataclass(frozen=True)
class OldResource:
    address: str
    """As Terraform prints it."""
    type: str
    attributes: Mapping[str, Any] = field(compare=False, repr=False)
    is_deposed: bool = False
    """Half replaced: Terraform was about to delete it."""

    @property
    def id(self) -> str:
        return self.text("id")

    def text(self, name: str) -> str:
        """Returns an attribute as text, which is empty if it is unset."""
        value = self.attributes.get(name)
        return "" if value is None else str(value)


@dataclass(frozen=True)
class OldState:
    label: str
    """The file or the object."""
    resources: tuple[OldResource, ...]
    """Without data sources."""
    outputs: Mapping[str, Any] = field(repr=False)
    content: bytes = field(default=b"", repr=False)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes(), str(path))
        except OSError as error:
            message, origin = f"cannot read the file: {error.strerror}", Origin(str(path))
            raise Failure.of("unreadable_file", message, "Check --from.", origin) from None

    @classmethod
    def parse(cls, content: bytes, label: str) -> Self:
        try:
            file = _File.model_validate(_document(content, label))
        except ValidationError as error:
            first = error.errors()[0]
            message = f"the state is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}"
            remedy = "Take an earlier version from its bucket."
            raise Failure.of("invalid_state", message, remedy, Origin(label)) from None
        resources = (r for block in file.resources if block.mode != "data" for r in _each(block))
        outputs = {name: output.value for name, output in (file.outputs or {}).items()}
        return cls(label, tuple(resources), outputs, content)

    def at(self, address: Address) -> OldResource | None:
        return self._by_address.get(".".join(address))

    def of_type(self, terraform_type: str) -> list[OldResource]:
        return [r for r in self.resources if r.type == terraform_type and not r.is_deposed]

    def output(self, name: str) -> str:
        """Returns an output as text, which is empty if there is none."""
        value = self.outputs.get(name)
        return "" if value is None else str(value)

    @cached_property
    def _by_address(self) -> dict[str, OldResource]:
        return {resource.address: resource for resource in self.resources}


def secret_among(*candidates: str) -> str:
    """Returns the first candidate that is not empty, and masks all of them in messages."""
    conceal(*candidates)
    return next(filter(None, candidates), "")


def _document(content: bytes, label: str) -> object:
    def refusal(message: str, remedy: str = _PULL, line: int | None = None) -> Failure:
        return Failure.of("invalid_state", message, remedy, Origin(label, line))

    if content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise refusal("this is a saved plan or an archive, not a state")
    try:
        document = json.loads(decode(content, label))
    except json.JSONDecodeError as error:
        raise refusal(f"not valid JSON: {error.msg}", line=error.lineno) from None
    except (RecursionError, ValueError):
        raise refusal("this is not a Terraform state") from None
    keys = document.keys() if isinstance(document, dict) else {}.keys()
    if "encrypted_data" in keys:
        raise refusal("OpenTofu has encrypted this state", "Give what `tofu state pull` prints.")
    if "format_version" in keys and "terraform_version" in keys:
        raise refusal("this is the output of `terraform show -json`, not a state")
    if "backend" in keys:
        raise refusal("this file only says where the state is kept")
    if not keys >= {"version", "serial"}:
        raise refusal("this is not a Terraform state")
    if document["version"] != _VERSION:
        remedy = "Run `terraform apply -refresh-only` with Terraform 1, and pull the state again."
        raise refusal(f"the state is not of format {_VERSION}", remedy)
    return document


def _each(block: _Block) -> Iterator[OldResource]:
    base = ".".join(filter(None, (block.module, block.type, block.name)))
    for instance in block.instances:
        index = "" if instance.index_key is None else f"[{json.dumps(instance.index_key)}]"
        deposed = f" (deposed {instance.deposed})" if instance.deposed else ""
        yield OldResource(base + index + deposed, block.type, instance.attributes, bool(deposed))
