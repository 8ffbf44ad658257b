"""Checks that a preview can read all that it needs, and warns where it could write."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from moorings.clients.allowed import NOT_ALLOWED, is_listed, require_allowed_secret
from moorings.context import Context
from moorings.inventory.identity import Identity
from moorings.operations.access import probes
from moorings.operations.access.actions import service_reads
from moorings.operations.access.needs import Needs, Secret, Use
from moorings.problems import Problem, explained, noted_in
from moorings.publish.templates import COMPUTED
from moorings.support.concurrency import attempt_each
from moorings.support.grouping import grouped
from moorings.support.words import count
from moorings.vpcs.ends import Grant, identity_of
from moorings.vpcs.names import OLD_NAME as PEERING_OUTPUTS

CAN_WRITE = "preview_can_write"

_LACKING = "no_read_only_access"
_REFRESH = "`moorings init --ci` writes it anew: see docs/setup.md."


class Finding(NamedTuple):
    text: str
    problems: tuple[Problem, ...] = ()


def read_only_checks(context: Context, needs: Needs) -> Iterator[tuple[str, Callable[[], Finding]]]:
    """Yields the checks by subject. The accounts' keys themselves have checks of their own."""
    yield "allow-lists", partial(_allow_lists, context, needs)
    for secret in {s.path: s for s in needs.secrets if s.is_read_by_previews}.values():
        if COMPUTED not in secret.path:
            yield f"secret {secret.path}", partial(_secret, context, secret)
    if context.secrets.in_vault and (needs.withheld or context.settings.vault_output_path):
        yield "vault policy", partial(_vault_policy, context, needs)
    for identity, use in needs.uses.items():
        subject = f"in place of {identity}" if identity.role else f"of {identity}"
        yield f"rights {subject}", partial(_rights, context, identity, use)
    for (cluster, grant), use in needs.grants.items():
        subject = f"rights in cluster {cluster} (from account {grant.login.account})"
        yield subject, partial(_granted_rights, context, cluster, grant, use)


def _allow_lists(context: Context, needs: Needs) -> Finding:
    settings, problems = context.settings, list[Problem]()
    lists = {"HOSTS": settings.allowed_hosts, "VAULT_PATHS": settings.allowed_vault_paths}
    for name in (name for name, listed in lists.items() if listed is None):
        message = f"MOORINGS_ALLOWED_{name} is not set, so a request may name any"
        problems.append(Problem("no_allow_list", message, "Set it in the job.", severity="warning"))
    for host in sorted(needs.hosts) if settings.allowed_hosts is not None else ():
        if not is_listed(settings, host if "://" in host else f"https://{host}"):
            problems.append(Problem(NOT_ALLOWED, f"MOORINGS_ALLOWED_HOSTS lacks {host}", _REFRESH))
    paths = {s.path: s.origin for s in needs.secrets if COMPUTED not in s.path}
    for path, origin in paths.items():
        with noted_in(problems), explained(at=origin):
            require_allowed_secret(settings, path)
    covered = f"{count(len(needs.hosts), 'host')} and {count(len(paths), 'Vault path')}"
    return Finding(f"they admit the inventory's {covered}", tuple(problems))


def _secret(context: Context, secret: Secret) -> Finding:
    with explained(at=secret.origin):
        context.secrets.require_readable(secret.path)
    return Finding("it can be read")


def _vault_policy(context: Context, needs: Needs) -> Finding:
    """Asks for the token's capabilities, so that no closed secret is read."""
    settings, vault = context.settings, context.vault
    logins = {login.path.strip("/"): login for login in needs.withheld}
    rights = attempt_each(vault.capabilities, logins).all_done()
    if None in rights.values():
        return Finding("not told, since a token without the default policy may not ask")
    problems = [
        _warning(
            f"the token can read {path}, a login that can write", "Take it out of its policy."
        ).or_at(logins[path].origin)
        for path, found in rights.items()
        if {"read", "root"} & (found or set())
    ]
    if base := settings.vault_output_path:
        folder = f"{base.strip('/')}/{PEERING_OUTPUTS}"
        found = vault.capabilities(f"{folder}/doctor")
        if found and {"create", "update", "delete", "root"} & found:
            problems.append(_warning(f"the token can write to {folder}", "Let it only read."))
        elif found is not None and "read" not in found:
            message = f"the token cannot read {folder}, so no plan shows changed outputs"
            remedy = f"Add it to the policy. {_REFRESH}"
            problems.append(Problem(_LACKING, message, remedy, severity="warning"))
    key = urlsplit(settings.secrets_provider or "")
    if key.scheme == "hashivault" and needs.has_secrets_in_state:
        path = f"transit/decrypt/{(key.netloc + key.path).strip('/')}"
        if (found := vault.capabilities_in_api(path)) is not None and not {
            "update",
            "root",
        } & found:
            message = f"the token may not use {path}"
            problems.append(Problem(_LACKING, message, f"Add it to the policy. {_REFRESH}"))
    closed = sum(not {"read", "root"} & (found or set()) for found in rights.values())
    text = f"it withholds {closed} of the {count(len(logins), 'login')} that can write"
    return Finding(text, tuple(problems))


def _granted_rights(context: Context, cluster: str, grant: Grant, use: Use) -> Finding:
    return _rights(context, identity_of(context, cluster, grant), use)


def _rights(context: Context, identity: Identity, use: Use) -> Finding:
    context.aws.keys(identity)
    role = context.aws.role_of(identity)
    who = role or f"the read-only login of {identity}"
    ask = partial(probes.answer_to, context, identity)

    reads = list(probes.read_probes(context, identity, use))
    denied = grouped((probe.action, probe.region) for probe in reads if ask(probe) == "denied")
    problems = [_lacking(who, action, regions) for action, regions in denied.items()]

    region = min(use.regions, default=identity.login.region)
    writes = {probe.action: ask(probe) for probe in probes.write_probes(context, identity, region)}
    if allowed := [action for action, answer in writes.items() if answer == "allowed"]:
        remedy = "Take away its rights to write, or name another identity for previews."
        problems.append(_warning(f"{who} may call {' and '.join(allowed)}", remedy))
    original = identity.role
    if original and original != role and context.aws.may_assume(identity.login, original):
        message = f"the read-only login of account {identity.login.account} may assume {original}"
        problems.append(_warning(message, "Let it assume only the read-only roles."))

    tried = {probe.action for probe in reads}
    told = [f"{who} may make the {count(len(tried), 'read')} tried"] if tried else []
    if untried := sorted(use.services - {action.partition(":")[0] for action in tried}):
        told.append(f"no read of {', '.join(untried)} was tried")
    if allowed:
        told.append("it can write")
    elif {*writes.values()} == {"denied"}:
        told.append("dry runs of writes to EC2 are denied")
    else:
        told.append("whether it can write cannot be told")
    return Finding("; ".join(told), tuple(problems))


def _lacking(who: str, action: str, regions: list[str]) -> Problem:
    service = action.partition(":")[0]
    needed = action if service == "ec2" else ", ".join(service_reads([service]))
    message = f"{who} may not call {action} in {', '.join(regions)}"
    return Problem(_LACKING, message, f"Allow {needed} in its policy. {_REFRESH}")


def _warning(message: str, remedy: str) -> Problem:
    return Problem(CAN_WRITE, message, remedy, severity="warning")
