"""The Vault paths that a stack's items read, and which of them its last apply did not."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from moorings.clients.allowed import NOT_ALLOWED
from moorings.context import Context
from moorings.contract.item import Item
from moorings.contract.plan import VaultRead
from moorings.contract.state import StackState
from moorings.engine.planning.prepare import Prepared
from moorings.inventory.access import SecretRef
from moorings.inventory.logins import SERVICE_NAMES, NamedLogin, Service
from moorings.problems import Failure, Problem
from moorings.publish import templates
from moorings.publish.clusters import find_cluster
from moorings.publish.secret_checks import origin_of_template
from moorings.publish.vault import Values


class _Copy(NamedTuple):
    path: str
    purpose: str
    template: str = ""

    @property
    def identity(self) -> tuple[str, ...]:
        """Returns what to compare. A computed path can change with any edit of its template."""
        return self if templates.COMPUTED in self.path else self[:2]


def new_vault_reads(
    context: Context, prepared: Prepared, frozen: Collection[str] = ()
) -> tuple[VaultRead, ...]:
    """Returns the new paths. It fails if any branch of a template could copy a login."""
    recorded = prepared.stored.items
    known = {path for item in recorded.values() for _, path in _logins(context, item)}
    reads: list[VaultRead] = []
    refused: list[Problem] = []
    for item in (item for item in prepared.program.items if item.key not in frozen):
        old, copies = recorded.get(item.key), sorted(_copies(item))
        new = []
        if copies and (old is None or _as_stored(item) != old):
            before = {copy.identity for copy in _copies(old)} if old else set()
            new = [copy for copy in copies if copy.identity not in before]
        reads += (VaultRead(copy.path, item.name, copy.purpose) for copy in new)
        for copy in (copy for copy in copies if copy.template):
            refused += _refusals(context, item, copy, is_new=copy in new)
        # A login serves many items, and is named with the first.
        for service, path in _logins(context, item):
            if path not in known:
                known.add(path)
                reads.append(VaultRead(path, item.name, f"the login to {SERVICE_NAMES[service]}"))
    if refused:
        raise Failure(*refused)
    return tuple(dict.fromkeys(reads))


def recorded_logins(states: Iterable[StackState]) -> set[NamedLogin]:
    """Returns the logins in state, which stay protected after their files are gone."""
    return {
        NamedLogin(service, path, f"the state of {state.name}")
        for state in states
        for item in state.items.values()
        for service, path in _own_logins(item)
    }


def _own_logins(item: Item) -> Iterator[tuple[Service, str]]:
    for scope in item.scopes():
        if path := scope.identity.login.secret_path:
            yield "aws", path
    if credentials := getattr(item, "credentials", None):
        yield "cloudflare", credentials.path


def _logins(context: Context, item: Item) -> Iterator[tuple[Service, str]]:
    """Yields the logins that the item uses. Those of clusters come from today's files."""
    yield from _own_logins(item)
    users = (item.key, *(scope.cluster for scope in item.scopes()))
    yield from (context.secrets.used_for[u] for u in users if u and u in context.secrets.used_for)
    if target := item.secret:
        # Publishing reports a cluster that it cannot reach.
        with contextlib.suppress(Failure):
            cluster = find_cluster(context.inventory, target.cluster)
            if cluster and (token := cluster.token(as_admin=target.as_admin)):
                yield "cluster", token.path.strip("/")


def _copies(item: Item) -> set[_Copy]:
    target, found = item.destination, set()
    # Where it goes is part of the purpose, so that a new home for an old copy shows too.
    purpose = f"copied for {target.place if target else item.name}"
    for part in _parts_of(item):
        if isinstance(part, SecretRef):
            found.add(_Copy(part.path, purpose))
        elif part is not target:
            found |= _in_template(getattr(part, "template", None), purpose)
    if target and target.template and not target.vault_only:
        # The record's form has no secret, which a computed path would put into the plan.
        values = _as_stored(item).outputs({})
        found |= _in_template(target.template, f"copied into Secret {target.place}", values)
    return found


def _in_template(
    template: Mapping[str, str] | None, purpose: str, values: Values | None = None
) -> set[_Copy]:
    return {
        _Copy(path, purpose, source)
        for source in (template or {}).values()
        for path in templates.paths_read(source, values or {})
    }


def _refusals(context: Context, item: Item, copy: _Copy, *, is_new: bool) -> list[Problem]:
    """Returns the errors for a path that may not be copied. Publishing reports other faults."""
    try:
        context.secrets.logins.require_copyable(copy.path)
        if is_new and templates.COMPUTED not in copy.path:
            context.secrets.require_copyable(copy.path)
    except Failure as failure:
        origin = origin_of_template(context.inventory, item.file, copy.template)
        problems = failure.while_(item.name).problems
        return [p.or_at(origin).about(item.name) for p in problems if p.code == NOT_ALLOWED]
    return []


def _as_stored(item: Item) -> Item:
    return type(item).model_validate_json(item.model_dump_json())


def _parts_of(value: object) -> Iterator[BaseModel | SecretRef]:
    """Yields each model and secret reference in a record, so that no kind has to list them."""
    if isinstance(value, SecretRef):
        yield value
    elif isinstance(value, BaseModel):
        yield value
        for member in vars(value).values():
            yield from _parts_of(member)
    elif isinstance(value, tuple | list):
        for member in value:
            yield from _parts_of(member)
