"""The keys and roles that a preview uses in place of the inventory's.

Records and plans keep the inventory's identities, so the plan is the same with either.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase

from moorings.inventory.identity import Login
from moorings.problems import Failure, Problem
from moorings.settings.model import ReadOnlyLogin, Settings

ROLES_VARIABLE = "MOORINGS_READ_ONLY_ROLES"
_MISSING = "no_read_only_access"
_HOW_TO_MAKE = "`moorings init --ci` writes the scripts that make it: see docs/setup.md."
_LACKS = {
    "secret_not_found": "Store the read-only credential there, or correct that variable.",
    "keys_refused": "Store a current one there.",
    "role_refused": "Check that the role exists, and trusts this job.",
}


def login_for(settings: Settings, login: Login) -> ReadOnlyLogin:
    logins = settings.read_only_logins
    found = logins.get(login.account) or logins.get("*")
    if found is None:
        message = f"read_only_logins names no keys for account {login.account}"
        remedy = 'Add the account to MOORINGS_READ_ONLY_LOGINS, or an entry "*".'
        raise Failure.of(_MISSING, message, remedy)
    facts = {"account": login.account, "uid": login.uid}
    return ReadOnlyLogin(**{name: _filled(text, facts) for name, text in found if text})


def secret_for(settings: Settings, cloud: str, account: str) -> str:
    """Returns the path of a read-only token, for an account outside AWS."""
    logins = settings.read_only_logins
    found = logins.get(f"{cloud}:{account}") or logins.get(f"{cloud}:*")
    if found is None or not found.secret:
        message = f"read_only_logins names no secret for the {cloud} account {account}"
        remedy = f'Add "{cloud}:{account}" to MOORINGS_READ_ONLY_LOGINS, or "{cloud}:*".'
        raise Failure.of(_MISSING, message, remedy)
    return _filled(found.secret, {"account": account}).strip("/")


def role_for(settings: Settings, role: str) -> str:
    """Returns the role to assume. In a read-only run, an exact entry beats the first pattern."""
    if not settings.is_read_only:
        return role
    roles = settings.read_only_roles
    name = roles.get(role) or next((roles[p] for p in roles if fnmatchcase(role, p)), None)
    if name is None:
        message = f"read_only_roles names no role in place of {role}"
        remedy = 'Add the role to MOORINGS_READ_ONLY_ROLES, or an entry "*".'
        raise Failure.of(_MISSING, message, remedy)
    account, _, own_name = role.partition(":role/")
    return f"{account}:role/{_filled(name, {'role': own_name})}"


@contextmanager
def naming_the_setting(settings: Settings, account: str) -> Iterator[None]:
    """Blames a failed read-only login on the setting, since the inventory does not name it.

    The new code also keeps a missing key from being taken for a destroyed cluster.
    """

    def blamed(problem: Problem) -> Problem:
        source = f"MOORINGS_READ_ONLY_LOGINS names this login of account {account}."
        if problem.code in _LACKS:
            remedy = f"{source} {_LACKS[problem.code]} {_HOW_TO_MAKE}"
            return replace(problem, code=_MISSING, remedy=remedy)
        if problem.code == "vault_failed":
            return replace(problem, remedy=f"{source} {problem.remedy}")
        return problem

    try:
        yield
    except Failure as failure:
        if not settings.is_read_only:
            raise
        raise Failure(*map(blamed, failure.problems)) from None


def secret_patterns(settings: Settings) -> tuple[str, ...]:
    paths = (login.secret for login in settings.read_only_logins.values() if login.secret)
    return tuple(re.sub(r"\{\w+\}", "*", path) for path in paths)


def advice_on_role(role: str, caller: str) -> str:
    return (
        f"{ROLES_VARIABLE} puts it in place of {role}. It must exist and trust {caller}, "
        f"which needs sts:AssumeRole on it. {_HOW_TO_MAKE}"
    )


def refuse_writing(settings: Settings) -> None:
    if settings.is_read_only:
        remedy = "Unset read_only_logins and read_only_roles for a job that applies."
        raise Failure.of("usage", "this run has read-only credentials", remedy)


def _filled(text: str, facts: dict[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: facts.get(found[1], found[0]), text)
