"""Reads from a workload's status whether all its pods come from its present template."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Lag(NamedTuple):
    """Why some pods may hold old values. Both texts follow the workload's name."""

    state: str
    action: str


_PAUSED = Lag("is paused", "resume it")
_ON_DELETE = Lag("replaces only pods that are deleted", "delete its old pods")
_PARTITIONED = Lag("updates only the pods from its partition on", "set its partition to 0")
_UNTRIGGERED = Lag("has no ConfigChange trigger", "run `oc rollout latest` on it")
ROLLING = Lag("has not finished rolling out", "let it finish")


@dataclass(frozen=True)
class Rollout:
    has_pods: bool
    brake: Lag | None
    """What keeps a change of its template from replacing its pods, such as a pause."""
    is_finished: bool
    renewed_at: datetime
    """When it was made or last restarted."""

    @classmethod
    def parse(cls, kind: str, raw: Mapping[str, Any]) -> Self:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
        template = (spec.get("template") or {}).get("metadata") or {}
        restarted = moment((template.get("annotations") or {}).get(RESTARTED_AT))
        renewed = max(restarted, moment(metadata.get("creationTimestamp")))
        brake, pods = _brake(spec), _Pods.of(kind, spec, status)
        is_seen = status.get("observedGeneration", 0) >= metadata.get("generation", 0)
        is_finished = is_seen and pods.are_new and brake is not _PAUSED
        if kind == "StatefulSet" and brake is not _ON_DELETE:
            # With OnDelete, many versions of Kubernetes never advance `currentRevision`.
            is_finished &= status.get("currentRevision") == status.get("updateRevision")
        if kind == "DeploymentConfig":
            # Its numbers are those of its last rollout, which may be older than its template.
            rolled_out = _last_rollout(status)
            is_finished &= brake is not _UNTRIGGERED or rolled_out >= restarted
            renewed = max(renewed, rolled_out)
        # Only its controller knows how many pods a DaemonSet should have.
        is_empty = not (pods.wanted or pods.existing) and (is_seen or kind != "DaemonSet")
        return cls(not is_empty, brake, is_finished, renewed)

    @property
    def lag(self) -> Lag | None:
        return (self.brake or ROLLING) if self.has_pods and not self.is_finished else None


class _Pods(NamedTuple):
    wanted: int
    existing: int
    updated: int
    available: int

    @classmethod
    def of(cls, kind: str, spec: Mapping[str, Any], status: Mapping[str, Any]) -> Self:
        def number(*fields: str) -> int:
            return sum(status.get(field) or 0 for field in fields)

        if kind == "DaemonSet":
            return cls(
                number("desiredNumberScheduled"),
                number("currentNumberScheduled", "numberMisscheduled"),
                number("updatedNumberScheduled"),
                number("numberAvailable"),
            )
        return cls(
            spec.get("replicas", 1),
            number("replicas", "terminatingReplicas"),
            number("updatedReplicas"),
            number("readyReplicas" if kind == "StatefulSet" else "availableReplicas"),
        )

    @property
    def are_new(self) -> bool:
        return self.updated >= max(self.wanted, self.existing) and self.available >= self.wanted


def moment(text: object) -> datetime:
    """Parses a time to the second, as Kubernetes stores it. An unreadable one is year 1."""
    try:
        time = datetime.fromisoformat(str(text))
    except ValueError:
        return _LONG_AGO
    return time.replace(microsecond=0, tzinfo=time.tzinfo or UTC)


def _brake(spec: Mapping[str, Any]) -> Lag | None:
    strategy = spec.get("updateStrategy") or {}
    triggers = {trigger.get("type") for trigger in spec.get("triggers") or ()}
    if spec.get("paused"):
        return _PAUSED
    if strategy.get("type") == "OnDelete":
        return _ON_DELETE
    if (strategy.get("rollingUpdate") or {}).get("partition"):
        return _PARTITIONED
    return _UNTRIGGERED if "triggers" in spec and "ConfigChange" not in triggers else None


def _last_rollout(status: Mapping[str, Any]) -> datetime:
    times = (
        moment(condition.get("lastUpdateTime"))
        for condition in status.get("conditions") or ()
        if condition.get("reason") == "NewReplicationControllerAvailable"
    )
    return max(times, default=_LONG_AGO)
