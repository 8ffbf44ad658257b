"""Finds a working identity for what a stack has recorded, after the inventory has moved on."""

from collections.abc import Sequence
from dataclasses import replace

from moorings.context import Context
from moorings.contract.item import Item
from moorings.contract.keys import Scope
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.inventory.identity import Identity, Login
from moorings.problems import Failure, Problem
from moorings.settings.read_only import ROLES_VARIABLE

GONE_CODES = frozenset(
    {"role_refused", "keys_refused", "secret_not_found", "assume_role_not_found", "vpc_not_found"}
)
"""What a destroyed cluster looks like, as opposed to a service that is down."""


def recorded_item(state: StackState, resource: Resource) -> Item:
    item = state.item_of(resource)
    if item is None:
        raise Failure.of(
            "foreign_resource",
            f"stack {state.name} holds {resource.name}, which Moorings did not make",
            f"Take it out with `moorings pulumi {state.name} --enable-deletion -- "
            f"state delete '{resource.urn}'`.",
        )
    return item


def reachable_scope(context: Context, recorded: Scope, declared: Sequence[Scope] = ()) -> Scope:
    """Returns the scope with the first identity that works.

    It tries those declared for the scope, then the recorded one, then others in the same account.
    """
    account_id = recorded.identity.account_id
    candidates = [
        *(scope.identity for scope in declared if scope.id == recorded.id),
        with_current_login(context, recorded.identity),
        *(scope.identity for scope in declared if scope.identity.account_id == account_id),
    ]
    failures = []
    for identity in candidates:
        try:
            context.aws.keys(identity)
        except Failure as failure:
            failures.append(failure)
        else:
            return replace(recorded, identity=identity)
    # One service that is down leaves it open whether the scope is gone.
    problems = min(failures, key=means_gone).problems
    raise Failure(*(with_forget_hint(problem, recorded.cluster) for problem in problems))


def with_current_login(context: Context, identity: Identity) -> Identity:
    """Returns the identity with its account's present keys, which may have moved in Vault."""
    account = context.inventory.account(identity.login.account)
    if account is None or account.uid != identity.login.uid:
        return identity
    return Identity(login=Login.of(account), role=identity.role)


def means_gone(failure: Failure) -> bool:
    return all(problem.code in GONE_CODES for problem in failure.problems)


def with_forget_hint(problem: Problem, cluster: str | None) -> Problem:
    # A missing read-only role says nothing about the cluster.
    if cluster is None or problem.code not in GONE_CODES or ROLES_VARIABLE in problem.remedy:
        return problem
    hint = f"If {cluster} or the access to it is gone for good, run `moorings forget {cluster}`."
    return replace(problem, remedy=f"{problem.remedy} {hint}".strip())
