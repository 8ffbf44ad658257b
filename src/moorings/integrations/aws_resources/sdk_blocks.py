"""Reads blocks that nest too deeply for models of our own, by the types of Pulumi's SDK."""

import inspect
import threading
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from pydantic import BeforeValidator, TypeAdapter, ValidationError, ValidationInfo

from moorings.integrations.aws_resources.arguments import UNTRANSLATABLE
from moorings.inventory.base import Reading
from moorings.inventory.parser import Node
from moorings.inventory.values import Exact
from moorings.problems import Origin, Problem
from moorings.support.words import did_you_mean

IMPORTING = threading.Lock()
"""The SDK's modules load lazily, which is not safe in two threads at once."""

_IN_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class _Member(NamedTuple):
    type: Any
    is_list: bool
    is_required: bool


def as_in_sdk(module: str, name: str) -> BeforeValidator:
    """Returns a validator that gives a Terraform block the names and types of this SDK class."""

    def translate(value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, Node):
            return value
        # Imported only now, since it takes a second and most inventories have no such block.
        with IMPORTING:
            block = getattr(import_module(f"pulumi_aws.{module}").outputs, name)
        return _Translation(typing.cast(Reading, info.context)).block(value, block)

    return BeforeValidator(translate)


class _Translation:
    def __init__(self, reading: Reading) -> None:
        self._problems = reading.near_misses

    def block(self, node: Node, of: type) -> dict[str, Any]:
        members, found = _members(of), {}
        for key, value in ((key, value) for key, value in node.items() if value is not None):
            origin = node.origin(key)
            # The SDK makes the names of lists plural.
            spellings = (key, f"{key}s", f"{key}es", f"{key[:-1]}ies")
            if (name := next((name for name in spellings if name in members), None)) is None:
                message = f"`{key[:80]}` cannot be translated to an argument of this block"
                remedy = did_you_mean(key, members) + "Correct or remove it."
                self._note(origin, UNTRANSLATABLE, message, remedy)
            elif name in found:
                self._note(origin, "duplicate_key", f"`{name}` is given twice", "Keep one.")
            else:
                found[name] = self._member(value, members[name], origin)
        for name in (n for n, member in members.items() if member.is_required and n not in found):
            message = f"`{name}` is missing or empty"
            self._note(node.origin(name), "missing_field", message, f"Set `{name}`.")
        return found

    def _member(self, value: Any, member: _Member, origin: Origin) -> Any:
        listed = value if isinstance(value, list) else [value]
        if not member.is_list and len(listed) != 1:
            self._note(origin, "invalid_value", "expected one value, found a list", "Give one.")
            return None
        values = [self._value(one, member.type, origin) for one in listed]
        return values if member.is_list else values[0]

    def _value(self, value: Any, of: Any, origin: Origin) -> Any:
        if of in _IN_WORDS:
            try:
                return _reader(of).validate_python(value)
            except ValidationError:
                expected = _IN_WORDS[of]
        elif isinstance(value, Node):
            return self.block(value, of)
        else:
            expected = "a mapping, which may be `{}`"
        self._note(origin, "invalid_value", f"expected {expected}", "Correct the value.")
        return None

    def _note(self, origin: Origin, code: str, message: str, remedy: str) -> None:
        self._problems.setdefault(origin, Problem(code, message, remedy, origin))


@cache
def _reader(scalar: type) -> TypeAdapter[Any]:
    return TypeAdapter(Exact if scalar is str else scalar)


@cache
def _members(block: type) -> Mapping[str, _Member]:
    constructor, members = vars(block)["__init__"], {}
    parameters = inspect.signature(constructor).parameters
    for name, hint in typing.get_type_hints(constructor).items():
        is_required = parameters[name].default is inspect.Parameter.empty
        given = hint if is_required else typing.get_args(hint)[0]
        is_list = typing.get_origin(given) is Sequence
        members[name] = _Member(
            typing.get_args(given)[0] if is_list else given, is_list, is_required
        )
    return members
