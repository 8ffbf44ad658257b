"""Finds the workloads of a namespace whose pods may still use an old credential."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from moorings.clients.kubernetes_objects import Pod, Workload
from moorings.clients.kubernetes_rollouts import Lag
from moorings.publish.target import SecretPlace

_TO_RESTART = Lag("has yet to roll out with the new key", "let it roll out")
_NOT_RESTARTED = Lag("was not restarted for the new key, or was rolled back", "restart it")
_OLD_POD = Lag("is older than the new key", "let it end, or delete it")
_NAMED_PODS = 5


class Outgoing(NamedTuple):
    """A credential that is deactivated when nothing uses it."""

    id: str
    place: SecretPlace
    """The Secret that gets the new credential."""
    replaced_at: datetime | None


class Wait(NamedTuple):
    """A reason why an old credential has to stay active."""

    reason: str
    remedy: str


class Readers:
    def __init__(self, where: str, workloads: Sequence[Workload], pods: Sequence[Pod]) -> None:
        """`pods` is empty if the token may not list them."""
        self._where = where
        self._workloads = [workload for workload in workloads if workload.rollout.has_pods]
        self._pods = pods

    def behind(self, outgoing: Outgoing, *, is_delivered: bool) -> Iterator[Wait]:
        """Yields a wait for each workload or pod that has not picked up the new credential."""
        name, since = outgoing.place.name, outgoing.replaced_at
        pods = [pod for pod in self._pods if name in pod.secrets]
        for workload in (workload for workload in self._workloads if name in workload.secrets):
            rollout = workload.rollout
            if since is None or not is_delivered:
                yield self._wait(workload, rollout.brake or _TO_RESTART)
            elif rollout.lag:
                yield self._wait(workload, rollout.lag)
            # An operator that undoes the restart leaves a finished rollout of the old pods.
            elif rollout.renewed_at < since and not pods:
                yield self._wait(workload, _NOT_RESTARTED)
        old = [pod for pod in pods if since is None or pod.made_at < since]
        yield from (self._wait(pod, _OLD_POD) for pod in old[:_NAMED_PODS])

    def of_copies(self, names: Collection[str]) -> Iterator[tuple[str, Wait]]:
        """Yields a wait for each reader of these Secrets, which hold copies of the old key."""
        for name in sorted(names):
            lag = Lag(f"reads the old key from Secret {name}", "have it read the entry's Secret")
            workloads = [workload for workload in self._workloads if name in workload.secrets]
            pods = [pod for pod in self._pods if name in pod.secrets]
            readers: Sequence[Workload | Pod] = workloads or pods[:_NAMED_PODS]
            yield from ((name, self._wait(reader, lag)) for reader in readers)

    def _wait(self, reader: Workload | Pod, lag: Lag) -> Wait:
        return Wait(f"{reader} in {self._where} {lag.state}", f"For {reader}, {lag.action}.")
