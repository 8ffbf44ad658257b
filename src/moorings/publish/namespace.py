"""Compares and writes one account's Secrets in one namespace, and restarts their workloads."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from moorings.clients.kubernetes_objects import DENIED, Conflict, LiveSecret, encoded
from moorings.problems import Failure, Origin, Problem, explained, noted_in
from moorings.publish import ownership, sizes
from moorings.publish.readers import Outgoing, Readers, Wait
from moorings.publish.target import OutputChange, SecretPlace, SecretTarget
from moorings.publish.vault import Values

if TYPE_CHECKING:
    from moorings.clients.kubernetes import Kubernetes

Mode = Literal["compare", "rehearse", "write"]
"""A comparison sends no write. A rehearsal sends each as a server-side dry run."""

FOREIGN = "foreign_secret"
IMMUTABLE = "immutable_secret"

_WRITE_ATTEMPTS = 3
# For more Secrets than these, one listing of the namespace is cheaper than a call for each.
_MOST_BY_NAME = 5
_STAND_IN = "unknown"


@dataclass(frozen=True)
class WantedSecret:
    target: SecretTarget
    values: Values = field(repr=False)
    origin: Origin
    untrusted: frozenset[str] = frozenset()
    """Keys whose templates may not see a real value."""


@dataclass(frozen=True)
class Delivery:
    """The Secrets that one stack wants written or deleted."""

    account: str
    integration_names: tuple[str, ...]
    """The integration's names, as `disable.integrations` may spell them."""
    wanted: Sequence[WantedSecret]
    retired: Sequence[SecretTarget]
    kept: Collection[tuple[str, str, str]]
    """Places that are never pruned. They include the wanted ones."""
    check_fresh: Callable[[], None]
    sweeps: bool
    """Whether this account's Secrets that are neither wanted nor retired are pruned too."""
    known_accounts: Collection[str]
    """The accounts whose Secrets this one may take over."""
    outgoing: Sequence[Outgoing] = ()
    is_narrowed: bool = False
    """The run is for some of the stack's items, and need not read the Secrets of the others."""


class Namespace:
    """One namespace's Secrets. In a mode that does not write, `changes` says what would change.

    The delivery's `check_fresh` fails if it has been overtaken. It is asked between reading a
    Secret and overwriting or deleting it, and the server refuses a write to what has changed since.
    """

    def __init__(
        self, api: "Kubernetes", cluster: str, name: str, delivery: Delivery, mode: Mode
    ) -> None:
        self._api = api.rehearsing() if mode == "rehearse" else api
        self._cluster = cluster
        self._name = name
        self._account = delivery.account
        self._check_fresh = delivery.check_fresh
        self._is_checked = False
        self._may_write = mode == "write"
        self._sends_writes = mode != "compare"
        self._known_accounts = {"", delivery.account, *delivery.known_accounts}
        self._needs_all = bool(delivery.sweeps or delivery.outgoing or not delivery.is_narrowed)
        self._live: dict[str, LiveSecret] = {}
        self.changes: dict[str, OutputChange] = {}
        self.problems: list[Problem] = []
        self.current: set[str] = set()
        """The wanted Secrets that are, or would be, written and followed by their restarts."""
        self.in_use: set[str] = set()
        """The Secrets from which a workload reads an outgoing credential."""

    def read(self, names: Collection[str]) -> bool:
        """Lists the Secrets, or these if no other matters. Returns False without the namespace."""
        is_whole = self._needs_all or len(names) > _MOST_BY_NAME
        try:
            for name in [None] if is_whole else sorted(names):
                self._live |= {s.name: s for s in self._api.opaque_secrets(self._name, name)}
        except Failure as failure:
            # Rights that were granted within a namespace go with it.
            if failure.problems[0].code == DENIED and self._api.lacks_namespace(self._name):
                return False
            raise
        return bool(self._live) or not self._api.lacks_namespace(self._name)

    def update(self, wanted: Sequence[WantedSecret]) -> None:
        """Writes all Secrets before any restart, so a workload that uses several restarts once."""
        stamp = datetime.now(UTC).isoformat()
        due: dict[str, str] = {}
        for secret in wanted:
            with noted_in(self.problems), explained(at=secret.origin):
                if since := self._update(secret, stamp):
                    due[secret.target.name] = since
                else:
                    self.current.add(secret.target.name)
        if due:
            with noted_in(self.problems):
                self._restart_users(due)

    def users_of(self, outgoing: Sequence[Outgoing]) -> Iterator[tuple[str, Wait]]:
        """Yields what may still use these credentials, by their ids. Call it after `update`."""
        readers = None
        for old in outgoing:
            own = old.place.name if old.place[:2] == (self._cluster, self._name) else None
            copies = [name for name, s in self._live.items() if name != own and s.holds(old.id)]
            if not (own or copies):
                continue
            try:
                readers = readers or self._readers()
            except Failure as failure:
                self.in_use |= {*copies}
                yield old.id, Wait(str(failure), failure.problems[0].remedy)
                continue
            if own:
                change = self.changes.get(own)
                is_pending = change is not None and bool(change.restarts) and not self._may_write
                waits = readers.behind(old, is_delivered=own in self.current and not is_pending)
                yield from ((old.id, wait) for wait in waits)
            for name, wait in readers.of_copies(copies):
                self.in_use.add(name)
                yield old.id, wait

    def _readers(self) -> Readers:
        workloads, pods = [*self._api.workloads(self._name)], self._api.running_pods(self._name)
        return Readers(f"{self._cluster}/{self._name}", workloads, pods)

    def prune(self, is_obsolete: Callable[[LiveSecret], bool]) -> None:
        for name in sorted(self._live):
            with noted_in(self.problems):
                self._prune(name, is_obsolete)

    def _update(self, wanted: WantedSecret, stamp: str) -> str | None:
        """Writes one Secret. Returns the time of a change that still needs restarts, if any."""
        name = wanted.target.name
        # The listing leaves out other types, and one of those may have the name.
        for live in self._sightings(name, self._live.get(name) or self._read_again(name)):
            if live:
                self._require_own(live, wanted.target)
            with contextlib.suppress(Conflict):
                return self._write(wanted, live, stamp)
        raise self._contended(name)

    def _require_own(self, live: LiveSecret, target: SecretTarget) -> None:
        subject = f"Secret {self._name}/{live.name}"
        if not ownership.is_of_integration(live, target):
            raise Failure.of(
                FOREIGN,
                f"{subject} exists, and this integration did not write it",
                "Choose another output_resource_name, or delete that Secret if it is obsolete.",
            )
        # Another inventory may publish to the same cluster.
        if (account := ownership.account_of(live)) not in self._known_accounts:
            raise Failure.of(
                FOREIGN,
                f"{subject} was written for account {account}, which this inventory does not have",
                "Choose another output_resource_name, or take it over with `kubectl annotate "
                f"--overwrite -n {self._name} secret {live.name} "
                f"qontract.caller_name={self._account}`.",
            )

    def _write(self, wanted: WantedSecret, live: LiveSecret | None, stamp: str) -> str | None:
        target, name = wanted.target, wanted.target.name
        data = {key: _STAND_IN if value is None else value for key, value in wanted.values.items()}
        annotations = ownership.annotations_for(target, self._account, data)
        ours = _our_data(live, data) if live else {}
        keys = _changed_keys(ours, wanted.values)
        if live and live.is_immutable and keys:
            raise Failure.of(
                IMMUTABLE,
                f"Secret {self._name}/{name} is immutable, so {', '.join(keys)} cannot change",
                "Delete that Secret, and an apply makes it again.",
            )
        due = stamp if keys or not live else live.annotations.get(ownership.RESTART_DUE)
        is_current = live and not keys and annotations.items() <= live.annotations.items()
        if not is_current:
            annotations[ownership.UPDATED] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            annotations |= {ownership.RESTART_DUE: due} if due else {}
            self._send(name, live, annotations, data, dropping=ours.keys())
        if due or not is_current:
            self.changes[name] = OutputChange(
                "update" if live else "create", str(target.place), keys, "kubernetes"
            )
        return due

    def _send(
        self,
        name: str,
        live: LiveSecret | None,
        annotations: Mapping[str, str],
        data: Mapping[str, str],
        dropping: Collection[str],
    ) -> None:
        outdated = ownership.own_parts(live, data).annotations if live else ()
        annotation_edits = {**dict.fromkeys(outdated), **annotations}
        data_edits = {**dict.fromkeys(dropping), **data}
        sizes.require_room(f"Secret {self._name}/{name}", live, annotation_edits, data_edits)
        if not self._sends_writes:
            return
        if live:
            self._require_fresh()
            self._live[name] = self._api.edit_secret(live, annotation_edits, data_edits)
        else:
            self._live[name] = self._api.create_secret(self._name, name, annotations, data)

    def _restart_users(self, due: Mapping[str, str]) -> None:
        unfinished: set[str] = set()
        for workload in self._api.workloads(self._name):
            if not (used := workload.secrets & due.keys()):
                continue
            try:
                if self._sends_writes:
                    self._api.restart(workload, max(due[name] for name in used))
            except Failure as failure:
                self.problems += failure.problems
                unfinished |= used
            except Conflict:
                message = f"restarting {workload} in {self._name} met a conflict"
                self.problems.append(Problem("cluster_failed", message, "Run again."))
                unfinished |= used
            else:
                if (brake := workload.rollout.brake) and workload.rollout.has_pods:
                    message = f"{workload} in {self._name} {brake.state}"
                    remedy = f"Its pods keep the Secret's old values until you {brake.action}."
                    self.problems.append(
                        Problem("restart_by_hand", message, remedy, None, "warning")
                    )
                for name in used:
                    change = self.changes[name]
                    self.changes[name] = replace(change, restarts=(*change.restarts, str(workload)))
        for name in sorted(due.keys() - unfinished):
            if self._may_write:
                self._clear_restart(name, due[name])
            self.current.add(name)

    def _clear_restart(self, name: str, stamp: str) -> None:
        for live in self._sightings(name, self._live[name]):
            with contextlib.suppress(Conflict):
                # A newer stamp is another run's, which has its own restarts to do.
                if live and live.annotations.get(ownership.RESTART_DUE) == stamp:
                    self._api.edit_secret(live, {ownership.RESTART_DUE: None}, {})
                return
        raise self._contended(name)

    def _prune(self, name: str, is_obsolete: Callable[[LiveSecret], bool]) -> None:
        for live in self._sightings(name, self._live[name]):
            if not (live and is_obsolete(live)):
                return
            with contextlib.suppress(Conflict):
                if self._may_write:
                    self._require_fresh()
                    self._api.delete_secret(live)
                path = str(SecretPlace(self._cluster, self._name, name))
                self.changes[name] = OutputChange("delete", path, target="kubernetes")
                return
        raise self._contended(name)

    def _sightings(self, name: str, first: LiveSecret | None) -> Iterator[LiveSecret | None]:
        """Yields the Secret as last read, then reads it again for each retry after a conflict."""
        yield first
        for _attempt in range(_WRITE_ATTEMPTS - 1):
            yield self._read_again(name)

    def _read_again(self, name: str) -> LiveSecret | None:
        if live := self._api.secret(self._name, name):
            self._live[name], self._is_checked = live, False
        return live

    def _require_fresh(self) -> None:
        if not self._is_checked:
            self._check_fresh()
            self._is_checked = True

    def _contended(self, name: str) -> Failure:
        message = f"something else keeps writing Secret {self._name}/{name}"
        return Failure.of("cluster_failed", message, "Stop the other writer, then run again.")


def _our_data(live: LiveSecret, wanted: Mapping[str, str]) -> Mapping[str, str]:
    """Returns the data without keys that others added, of which this may be the only copy."""
    if live.encoded_data.keys() <= wanted.keys():
        return live.encoded_data
    ours = ownership.own_parts(live, wanted).keys | wanted.keys()
    return {key: value for key, value in live.encoded_data.items() if key in ours}


def _changed_keys(stored: Mapping[str, str], wanted: Values) -> tuple[str, ...]:
    def is_equal(key: str) -> bool:
        value = wanted.get(key)
        return value is not None and stored.get(key) == encoded(value)

    return tuple(sorted(key for key in {*stored, *wanted} if not is_equal(key)))
