"""Finds Pulumi outputs where a plain value is needed, without the cost of importing Pulumi."""

import sys
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

# What `str` and f-strings make of an output. Pulumi only warns of it.
_AS_TEXT = "Calling __str__ on an Output"


def require_plain(value: object, path: str, remedy: str) -> None:
    """Raises a ValueError if the value is or holds an output, or the text of one."""
    # Without Pulumi there is no output.
    if not (output := getattr(sys.modules.get("pulumi"), "Output", None)):
        return
    for place, leaf in _leaves(value, path):
        if isinstance(leaf, output):
            raise ValueError(f"`{place}` is a Pulumi output, and must be a plain value. {remedy}")
        if is_output_as_text(leaf):
            raise ValueError(f"`{place}` has a Pulumi output formatted into its text. {remedy}")


def is_output_as_text(value: object) -> bool:
    return isinstance(value, str) and _AS_TEXT in value


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    members = vars(value) if isinstance(value, BaseModel) else value
    if isinstance(members, Mapping):
        for key, member in members.items():
            yield f"a key of {path}", key
            yield from _leaves(member, f"{path}.{key}" if isinstance(key, str) else path)
    elif isinstance(members, list | tuple | set | frozenset):
        for position, member in enumerate(members):
            yield from _leaves(member, f"{path}[{position}]")
    else:
        yield path, value
