"""Checks policy documents, and writes them as AWS gives them back."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Literal

from moorings.contract.statements import listed
from moorings.integrations.aws_resources.objections import Objection, Objections

Holder = Literal["managed", "inline", "bucket", "key", "queue", "topic", "stream"]
"""What a policy is attached to. The first two are IAM's kinds of policy."""

_CURRENT, _OLDEST = "2012-10-17", "2008-10-17"
_OF_IAM = ("managed", "inline")
_MOST_CHARACTERS = {"managed": 6144, "inline": 10_240}
_PRINCIPALS = ("Principal", "NotPrincipal")
_RESOURCES = ("Resource", "NotResource")
_ACTIONS = ("Action", "NotAction")
_ELEMENTS = {"Sid", "Effect", "Condition", *_PRINCIPALS, *_RESOURCES, *_ACTIONS}


def as_aws_keeps_it(policy: str | None) -> str | None:
    """Returns a resource's policy with the `Version` that AWS would add, and no repeated names."""
    if policy is None:
        return None
    content = {"Version": _OLDEST} | json.loads(policy)
    for statement in _statements(content):
        principals = (statement.get(key) for key in _PRINCIPALS)
        for principal in (one for one in principals if isinstance(one, dict)):
            for kind, names in principal.items():
                if isinstance(names, list):
                    principal[kind] = [n for at, n in enumerate(names) if n not in names[:at]]
    return json.dumps(content, sort_keys=True)


def objections_to(at: str, policy: str | None, holder: Holder, bucket_arn: str = "") -> Objections:
    if policy is not None:
        for message, remedy in dict.fromkeys(_faults(json.loads(policy), holder, bucket_arn)):
            yield Objection(at, f"AWS refuses this policy: {message}", remedy)


def _faults(content: dict[str, Any], holder: Holder, bucket_arn: str) -> Iterator[tuple[str, str]]:
    versions = (_CURRENT,) if holder == "managed" else (_CURRENT, _OLDEST, None)
    if content.get("Version") not in versions:
        yield f"its `Version` is not {_CURRENT}", f"Write `Version: {_CURRENT}`."
    for key in sorted(content.keys() - {"Version", "Id", "Statement"}):
        yield f"it has the unknown element `{key}`", "Keep `Version`, `Id` and `Statement`."
    statements = _statements(content)
    if not statements or len(statements) != len(listed(content.get("Statement"))):
        yield "its `Statement` is no list of statements", "List one, or remove the policy."
    size = len(re.sub(r"\s", "", json.dumps(content, ensure_ascii=False)))
    if size > (most := _MOST_CHARACTERS.get(holder, size)):
        yield f"it has {size} characters, of at most {most}", "Shorten it."
    if holder in (*_OF_IAM, "topic"):
        sids = Counter(str(statement["Sid"]) for statement in statements if statement.get("Sid"))
        for sid, uses in sids.items():
            if uses > 1 or (holder in _OF_IAM and not re.fullmatch("[0-9A-Za-z]+", sid)):
                yield f"the `Sid` {sid} is repeated or malformed", "Use letters and digits, once."
    for statement in statements:
        yield from _statement_faults(statement, holder)
        named = (arn for key in _RESOURCES for arn in listed(statement.get(key)))
        for arn in map(str, named if bucket_arn else ()):
            if arn == "*" or not fnmatchcase(bucket_arn, arn.partition("/")[0]):
                yield f"`{arn[:120]}` is not this bucket", f"Write {bucket_arn} or {bucket_arn}/*."


def _statement_faults(statement: dict[str, Any], holder: Holder) -> Iterator[tuple[str, str]]:
    for key in sorted(statement.keys() - _ELEMENTS):
        yield f"it has the unknown element `{key}`", f"Use {', '.join(sorted(_ELEMENTS))}."
    if statement.get("Effect") not in ("Allow", "Deny"):
        yield "a statement's `Effect` is neither Allow nor Deny", "Write one, with its capital."
    is_needed = {
        _ACTIONS: True,
        _RESOURCES: holder in (*_OF_IAM, "bucket", "stream"),
        _PRINCIPALS: holder in ("bucket", "key", "topic", "stream"),
    }
    for (name, opposite), needed in is_needed.items():
        given = sum(bool(statement.get(key)) for key in (name, opposite))
        if given > 1 or (needed and not given):
            yield f"a statement needs either `{name}` or `{opposite}`", "Give it one of them."
    if holder in _OF_IAM and statement.keys() & _PRINCIPALS:
        yield "a user's or role's policy takes no `Principal`", "Remove it."


def _statements(content: dict[str, Any]) -> list[dict[str, Any]]:
    return [one for one in listed(content.get("Statement")) if isinstance(one, dict)]
