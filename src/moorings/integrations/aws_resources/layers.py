"""Merges defaults, overrides and an entry's own fields. Each key keeps its file and line."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from moorings.inventory.parser import Node, Trimmed, Value, scalar
from moorings.problems import Failure, Origin, Problem

_TERRAFORM_SYNTAX = re.compile(r"\$\$\{|%%\{|\$\{([^}]*)\}?")
_ATTRIBUTE = re.compile(r"\s*(aws_\w+)\.([\w-]+)\.(\w+)\s*")
_ACCOUNT_ID = re.compile(r"\s*data\.aws_caller_identity\.[\w-]+\.account_id\s*")
_POLICY_VARIABLE = re.compile(r"[\w.-]+:.+|[*?$]")
_ARNS = {
    "aws_s3_bucket": "s3:::{name}",
    "aws_iam_user": "iam::{account_id}:user/{name}",
    "aws_iam_role": "iam::{account_id}:role/{name}",
    "aws_iam_policy": "iam::{account_id}:policy/{name}",
}


class Expressions(NamedTuple):
    """Works out what to write in place of a Terraform expression in one account."""

    partition: str
    account_id: str

    def replacement(self, expression: str) -> str | None:
        if _ACCOUNT_ID.fullmatch(expression):
            return f"`{self.account_id}`"
        if not (found := _ATTRIBUTE.fullmatch(expression)):
            return None
        of, name, attribute = found.groups()
        if of in _ARNS and attribute == "arn":
            rest = _ARNS[of].format(name=name, account_id=self.account_id)
            return f"`arn:{self.partition}:{rest}`"
        is_name = attribute in ("name", "bucket") or (attribute == "id" and of != "aws_iam_policy")
        if of in _ARNS and is_name:
            return f"`{name}`"
        return f"the `{attribute}` that `terraform state show {of}.{name}` prints"


class Layered(Node):
    """A mapping whose keys come from several files. Those set later stand later."""

    __slots__ = ("_fallback", "_origins")

    def __init__(self, fallback: Origin) -> None:
        super().__init__(fallback.file, fallback.line or 1, fallback.field)
        self._fallback = fallback
        self._origins: dict[str, Origin] = {}

    def origin(self, key: str = "") -> Origin:
        return self._origins.get(key, self._fallback)

    def put(self, key: str, value: Value, origin: Origin) -> None:
        self.pop(key, None)
        self[key], self._origins[key] = value, origin

    def lay(self, node: Node, keys: Collection[str]) -> None:
        for key in keys:
            self.put(key, node[key], node.origin(key))

    def lay_defaults(self, node: Node) -> None:
        """Lays a defaults file, in which a key `a.b` stands for `a: {b: …}`."""
        self.lay(node, [key for key in node if key != "$schema" and "." not in key])
        for key in (key for key in node if "." in key):
            outer, _, inner = key.partition(".")
            block, earlier = Layered(node.origin(key)), self.get(outer)
            if isinstance(earlier, Node):
                block.lay(earlier, earlier)
            elif earlier is not None:
                message = f"`{key}` needs `{outer}` to be a mapping"
                raise Failure.of("invalid_value", message, "Keep one of the two.", node.origin(key))
            block.put(inner, node[key], node.origin(key))
            self.put(outer, block, node.origin(key))


def unescaped(
    node: Node, verbatim: Collection[str] = (), known: Expressions | None = None
) -> Layered:
    """Returns a copy in which each string is the text that Terraform would have made of it."""
    problems: list[Problem] = []

    def copy(value: Value, origin: Origin) -> Value:
        if isinstance(value, Node):
            return copy_mapping(value, ())
        if isinstance(value, list):
            return [copy(item, origin) for item in value]
        problems.extend(_interpolations(value or "", origin, {}, known))
        if isinstance(value, Trimmed):
            return scalar(_plain(value.exact, {}))
        return value and _plain(value, {})

    def copy_mapping(mapping: Node, kept: Collection[str]) -> Layered:
        copied = Layered(mapping.origin())
        copied.lines = mapping.lines
        for key, value in mapping.items():
            origin = mapping.origin(key)
            problems.extend(_interpolations(key, origin, {}, known))
            copied.put(_plain(key, {}), value if key in kept else copy(value, origin), origin)
        return copied

    result = copy_mapping(node, verbatim)
    if problems:
        raise Failure(*problems)
    return result


def with_variables(
    text: str, variables: Mapping[str, str], origin: Origin, known: Expressions
) -> str:
    """Returns one unescaped text, with each `${name}` replaced by that variable."""
    if problems := list(_interpolations(text, origin, variables, known)):
        raise Failure(*problems)
    return _plain(text, variables)


def without_escapes(text: str) -> str:
    """Returns the text with `$${` and `%%{` as Terraform reads them."""
    return _plain(text, {})


def _plain(text: str, variables: Mapping[str, str]) -> str:
    return _TERRAFORM_SYNTAX.sub(
        lambda found: found[0][1:] if found[1] is None else variables.get(found[1], found[0]), text
    )


def _interpolations(
    text: str, origin: Origin, variables: Collection[str], known: Expressions | None
) -> Iterator[Problem]:
    for found in _TERRAFORM_SYNTAX.finditer(text):
        if found[1] is not None and found[1] not in variables:
            shown = found[0][:80]
            message = f"`{shown}` is a Terraform expression, which nothing here resolves"
            remedy = f"Write the value itself, or `${shown}` to pass that text on to AWS."
            if _POLICY_VARIABLE.fullmatch(found[1]):
                message = f"`{shown}` is read as a Terraform expression, and not as AWS's variable"
                remedy = f"Write `${shown}` to pass that text on to AWS."
            elif value := known and known.replacement(found[1]):
                remedy = f"Write {value}."
            yield Problem("unresolved_reference", message, remedy, origin)
