"""Finds what a change opens to the internet or to another AWS account."""

import re
from collections.abc import Iterator, Mapping
from ipaddress import ip_network
from itertools import product
from typing import Any, NamedTuple

from moorings.contract.plan import Audience, Change, Exposure
from moorings.contract.resource import UNKNOWN
from moorings.contract.statements import listed, policy_in
from moorings.integrations.aws_resources.kinds.s3_types import LOG_WRITERS
from moorings.support.grouping import grouped

PUBLIC = "publiclyAccessible"

_PUBLIC_REPOSITORY = "aws:ecrpublic/repository:Repository"
_USER_POOL = "aws:cognito/userPool:UserPool"
_DISTRIBUTION = "aws:cloudfront/distribution:Distribution"
_PUBLIC_ACLS = {
    "public-read": "anyone may list it",
    "public-read-write": "anyone may list it and write to it",
    "authenticated-read": "any AWS account may list it",
}
_ACCOUNT = re.compile(r"(?:arn:[^:]*:[^:]*:[^:]*:)?(\d{12})(?::.*)?", re.DOTALL)
# Conditions on these keys name the accounts that may act.
_ACCOUNT_KEYS = {
    *("aws:principalaccount", "aws:principalarn", "aws:sourceaccount", "aws:sourcearn"),
    *("aws:sourceowner", "kms:calleraccount"),
}
_ORGANIZATION_KEYS = {"aws:principalorgid", "aws:principalorgpaths", "aws:sourceorgid"}
_NETWORK_KEYS = {"aws:sourcevpc", "aws:sourcevpce"}
# A negated operator, `IfExists` and `ForAllValues` also match a request that lacks the key.
_REQUIRING = re.compile(r"(ForAnyValue:)?(String|Arn)(Equals|EqualsIgnoreCase|Like)")
_NAMED_ACTIONS = 4


class _Party(NamedTuple):
    audience: Audience
    name: str


_ANYONE = _Party("internet", "anyone")


class _Grant(NamedTuple):
    party: _Party
    action: str
    resource: str
    condition: str


def exposures(change: Change, account_id: str) -> Iterator[Exposure]:
    if change.is_only_forgotten:
        return
    old, new = change.old, change.new

    def becomes(name: str) -> Any:
        return new.get(name) if new.get(name) != old.get(name) else None

    if becomes(PUBLIC) is True:
        yield Exposure("internet", "gets a public address; only its security groups guard it")
    if (acl := becomes("acl")) in _PUBLIC_ACLS:
        yield Exposure("internet", f"gets the ACL {acl}: {_PUBLIC_ACLS[acl]}")
    if _admits_anyone(change.type, new) and not (old and _admits_anyone(change.type, old)):
        yield Exposure("internet", "lets anyone sign up whom its pre-signup function admits")
    if change.type == _PUBLIC_REPOSITORY and change.op == "create":
        yield Exposure("internet", "lets anyone pull its images")
    if opened := sorted(_open_ports(new) - _open_ports(old)):
        yield Exposure("internet", f"admits {', '.join(opened)}")
    yield from _of_cloudfront(change)
    for party in _outsiders([becomes("endpoint") or ""], account_id, or_else=None):
        yield Exposure(party.audience, f"sends each message to {party.name}")
    for name, value in new.items():
        # A domain's policy admits anyone, but only from within its VPC.
        if name != "accessPolicies" and (policy := policy_in(value)):
            yield from _in_policy(policy_in(old.get(name)) or {"Statement": []}, policy, account_id)


def _open_ports(group: Mapping[str, Any]) -> set[str]:
    """Returns, in words, what a security group's own rules admit from public addresses."""
    return {
        f"{cidr} to port {rule.get('fromPort', 0):.0f}"
        for rule in listed(group.get("ingress"))
        if isinstance(rule, dict)
        for cidr in (*listed(rule.get("cidrBlocks")), *listed(rule.get("ipv6CidrBlocks")))
        if _is_public(cidr)
    }


def _is_public(cidr: str) -> bool:
    try:
        network = ip_network(cidr, strict=False)
    except ValueError:
        return False
    return network.prefixlen == 0 or network.is_global


def _of_cloudfront(change: Change) -> Iterator[Exposure]:
    """Yields what a distribution serves, and whom the ACL of its log bucket admits."""
    old, new = change.old, change.new
    if change.type == _DISTRIBUTION and new.get("enabled") is not False:
        if old.get("enabled") is False and new.get("enabled"):
            yield Exposure("internet", "is turned on, and serves its bucket")
        for path in sorted(_unsigned_paths(new) - _unsigned_paths(old)):
            yield Exposure("internet", f"serves {path} to anyone, without a signed URL")
        if change.op != "delete":
            yield from (Exposure("internet", text) for text in _further_viewers(old, new))
    for grantee in sorted(_grantees(new) - _grantees(old)):
        yield Exposure("account", f"lets the canonical user {grantee} control the bucket")


def _further_viewers(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Yields, in words, the limits on its viewers that a distribution loses."""
    (was, before), (now, after) = _countries(old), _countries(new)
    admitted: set[str] = set()
    if was == "blacklist":
        admitted = before & after if now == "whitelist" else before - after
    elif was == now == "whitelist":
        admitted = after - before
    elif was == "whitelist":
        yield f"is no longer limited to {', '.join(sorted(before))}"
    if admitted:
        yield f"now serves {', '.join(sorted(admitted))}"
    if old.get("webAclId") and not new.get("webAclId"):
        yield "loses its web ACL"


def _countries(distribution: Mapping[str, Any]) -> tuple[str | None, set[str]]:
    geo = (distribution.get("restrictions") or {}).get("geoRestriction") or {}
    return geo.get("restrictionType"), {*listed(geo.get("locations"))}


def _unsigned_paths(distribution: Mapping[str, Any]) -> set[str]:
    ordered = listed(distribution.get("orderedCacheBehaviors"))
    return {
        behavior.get("pathPattern") or "its default path"
        for behavior in (distribution.get("defaultCacheBehavior"), *ordered)
        if isinstance(behavior, Mapping)
        if not (behavior.get("trustedKeyGroups") or behavior.get("trustedSigners"))
    }


def _grantees(acl: Mapping[str, Any]) -> set[str]:
    """Returns the other accounts that a bucket's ACL gives full control."""
    policy = acl.get("accessControlPolicy") or {}
    full = (grant for grant in policy.get("grants") or () if grant["permission"] == "FULL_CONTROL")
    known = {None, "", policy.get("owner", {}).get("id"), *LOG_WRITERS.values()}
    return {grant["grantee"].get("id") for grant in full} - known


def _in_policy(old: Mapping[str, Any], new: Mapping[str, Any], own: str) -> Iterator[Exposure]:
    before, after = (dict.fromkeys(_grants(policy, own)) for policy in (old, new))
    # A statement that denied something may have been all that kept a wide grant in check.
    is_freed = any(
        s.get("Effect") == "Deny" and s not in new["Statement"] for s in old["Statement"]
    )
    fresh = (g for g in after if g not in before and g._replace(condition="") not in before)
    by_party = grouped(((g.party, bool(g.condition)), g.action) for g in fresh)
    for (party, has_condition), actions in by_party.items():
        named = [*dict.fromkeys(actions)]
        what = ", ".join(named[:_NAMED_ACTIONS]) + ", …" * (len(named) > _NAMED_ACTIONS)
        when = ", under a condition" * has_condition
        yield Exposure(party.audience, f"allows {party.name} {what}{when}")
    kept = dict.fromkeys(grant.party for grant in after if grant in before) if is_freed else ()
    for party in kept:
        yield Exposure(party.audience, f"changes a Deny that limited what {party.name} may do")


def _grants(policy: Mapping[str, Any], own: str) -> Iterator[_Grant]:
    for statement in (s for s in policy["Statement"] if s.get("Effect") == "Allow"):
        actions, resources = (_values_of(statement, name) for name in ("Action", "Resource"))
        condition = str(statement.get("Condition", ""))
        for party, action, resource in product(_parties(statement, own), actions, resources):
            yield _Grant(party, action, resource, condition)


def _values_of(statement: Mapping[str, Any], name: str) -> list[str]:
    if excepted := listed(statement.get(f"Not{name}")):
        return [f"all but {' '.join(map(str, excepted))}"]
    return [*map(str, listed(statement.get(name)))] or ["*"]


def _parties(statement: Mapping[str, Any], own: str) -> Iterator[_Party]:
    """Yields those outside the account whom the statement is about."""
    principal = "*" if "NotPrincipal" in statement else statement.get("Principal")
    named = principal if isinstance(principal, dict) else {"AWS": principal}
    required = _required(statement.get("Condition"))
    accounts = [name for key in sorted(_ACCOUNT_KEYS) for name in required.get(key, ())]
    for kind, name in ((k, str(n)) for k, names in named.items() for n in listed(names)):
        if kind == "Service":
            yield from _outsiders(accounts, own, or_else=None)
        elif name == "*":
            yield from _narrowed(required, own)
        else:
            yield from _outsiders([name], own, or_else=_Party("account", name))


def _narrowed(required: Mapping[str, list[str]], own: str) -> Iterator[_Party]:
    """Yields who is left of `*` under a statement's conditions. All of those must match."""
    by_account = (required[key] for key in sorted(_ACCOUNT_KEYS & required.keys()))
    choices = [[*_outsiders(names, own, or_else=_ANYONE)] for names in by_account]
    for keys, words in ((_ORGANIZATION_KEYS, "the accounts of"), (_NETWORK_KEYS, "callers in")):
        found = (required[key] for key in sorted(keys & required.keys()))
        choices += [[_Party("account", f"{words} {name}") for name in names] for names in found]
    yield from min(choices, key=lambda who: (_ANYONE in who, len(who)), default=[_ANYONE])


def _required(condition: Any) -> dict[str, list[str]]:
    """Returns the values that a request must have, by key."""
    tests = condition.items() if isinstance(condition, dict) else ()
    return {
        key.lower(): [*map(str, listed(values))]
        for operator, keys in tests
        if _REQUIRING.fullmatch(operator) and isinstance(keys, dict)
        for key, values in keys.items()
        if "*" not in listed(values)
    }


def _admits_anyone(token: str, pool: Mapping[str, Any]) -> bool:
    creation = pool.get("adminCreateUserConfig") or {}
    return token == _USER_POOL and bool(pool) and not creation.get("allowAdminCreateUserOnly")


def _outsiders(names: list[str], own: str, *, or_else: _Party | None) -> Iterator[_Party]:
    """Yields the other accounts among ids and ARNs, and `or_else` for a name of another form."""
    for name in names:
        if found := _ACCOUNT.fullmatch(name):
            if found[1] != own:
                yield _Party("account", f"account {found[1]}")
        elif re.fullmatch(r"arn:[^:]*:s3:::[^*?]+", name):
            continue  # A bucket's ARN names one source, and no account.
        elif or_else and name != UNKNOWN:
            yield or_else
