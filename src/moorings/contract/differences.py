"""Compares two sets of a resource's values, so that plans and `drift` describe a change alike."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from moorings.contract.resource import MASK, UNKNOWN
from moorings.contract.statements import policy_in

UNNAMED = "[]"
"""Ends the path of a list's member that has no name, such as a statement without a `Sid`."""

_NAMES = ("Sid", "id", "name", "attributeName", "regionName")
# A web ACL chooses what to do, and what to look at, by the presence of an empty block.
_CHOICES = {
    *("allow", "block", "captcha", "challenge", "count", "none"),
    *("allQueryArguments", "body", "method", "queryString", "uriPath"),
}


class Difference(NamedTuple):
    path: str
    """Such as `tags.team` or `rules[expire].status`."""
    old: Any
    new: Any
    """Each is None if the value is unset or empty."""


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Difference]:
    """Returns each value that differs. A policy gives one difference for each statement."""
    return [*_in_mappings("", _plain(old) or {}, _plain(new) or {})]


def in_words(value: Any) -> str:
    """Returns the value on one line, as JSON."""
    if value is None:
        return "unset"
    text = json.dumps(_plain(value) or value, ensure_ascii=False, default=str)
    return text.replace(f'"{MASK}"', MASK).replace(f'"{UNKNOWN}"', "(known after apply)")


def _plain(value: Any) -> Any:
    """Drops empty values and Pulumi's own notes. The engine keeps every number as a float."""
    if isinstance(value, Mapping):
        kept = (
            (k, _plain(v) or True if k in _CHOICES and isinstance(v, Mapping) else _plain(v))
            for k, v in value.items()
            if k not in ("__defaults", "__meta")
        )
        return {str(key): part for key, part in kept if part is not None} or None
    if isinstance(value, list | tuple):
        return [part for part in map(_plain, value) if part is not None] or None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if value == "" else value


def _between(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if old == new:
        return
    both = [value for value in (old, new) if value is not None]
    if all(map(policy_in, both)):
        yield from _in_policies(path, policy_in(old) or {}, policy_in(new) or {})
    elif all(isinstance(value, dict) for value in both):
        yield from _in_mappings(f"{path}.", old or {}, new or {})
    elif all(isinstance(v, list) and all(isinstance(m, dict) for m in v) for v in both):
        yield from _in_lists(path, old or [], new or [])
    elif _comparable(old) != _comparable(new):
        yield Difference(path, old, new)


def _in_mappings(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Difference]:
    for key in sorted(old.keys() | new.keys()):
        yield from _between(prefix + key, old.get(key), new.get(key))


def _in_policies(path: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Difference]:
    gone, come = _unmatched(old.pop("Statement", []), new.pop("Statement", []))
    if old and new:
        yield from _in_mappings(f"{path}.", old, new)
    for statement in gone:
        sid = statement.get("Sid")
        successor = next((other for other in come if sid and other.get("Sid") == sid), None)
        if successor:
            come.remove(successor)
        yield Difference(_member(path, sid), statement, successor)
    yield from (Difference(_member(path, one.get("Sid")), None, one) for one in come)


def _in_lists(
    path: str, old: Sequence[dict[str, Any]], new: Sequence[dict[str, Any]]
) -> Iterator[Difference]:
    for key in _NAMES:
        then, now = ({str(one[key]): one for one in side if key in one} for side in (old, new))
        if (len(then), len(now)) == (len(old), len(new)):
            for name in sorted(then.keys() | now.keys()):
                yield from _of_members(_member(path, name), then.get(name), now.get(name))
            return
    gone, come = _unmatched(old, new)
    if len(gone) == len(come) == 1:
        yield from _of_members(path + UNNAMED, gone[0], come[0])
    else:
        yield from (Difference(path + UNNAMED, member, None) for member in gone)
        yield from (Difference(path + UNNAMED, None, member) for member in come)


def _of_members(path: str, old: Any, new: Any) -> Iterator[Difference]:
    """Yields a member that comes or goes as one difference, or else its policy's statements."""
    if old and new:
        yield from _between(path, old, new)
    elif policies := {key: value for key, value in (old or new).items() if policy_in(value)}:
        yield from _between(path, old and policies, new and policies)
    else:
        yield Difference(path, old, new)


def _member(path: str, name: object) -> str:
    return f"{path}[{name or ''}]"


def _unmatched(old: Sequence[Any], new: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    then, now = ({_comparable(member): member for member in side} for side in (old, new))
    return [m for k, m in then.items() if k not in now], [
        m for k, m in now.items() if k not in then
    ]


def _comparable(value: Any) -> str:
    """Returns a text that is the same whatever the order of lists, or the layout of JSON text."""
    if isinstance(value, dict):
        return str(sorted((key, _comparable(part)) for key, part in value.items()))
    if isinstance(value, list):
        return str(sorted(map(_comparable, value)))
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return _comparable(policy_in(value) or json.loads(value))
        except (ValueError, RecursionError):
            pass
    return repr(value)
