"""Secrets, workloads and pods, parsed from the Kubernetes API's replies."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from moorings.clients.kubernetes_rollouts import Rollout, moment

DENIED = "cluster_denied"
FIELD_MANAGER = "moorings"


class Conflict(Exception):
    """Someone else wrote the object since it was read."""


def encoded(value: str) -> str:
    return base64.b64encode(value.encode()).decode()


@dataclass(frozen=True)
class LiveSecret:
    namespace: str
    name: str
    version: str
    annotations: Mapping[str, str] = field(repr=False)
    encoded_data: Mapping[str, str] = field(repr=False)
    our_annotations: frozenset[str]
    """The annotations that `managedFields` attributes to Moorings."""
    our_keys: frozenset[str]
    has_owner: bool
    is_immutable: bool

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> Self:
        metadata = raw["metadata"]
        ours = [
            entry.get("fieldsV1", {})
            for entry in metadata.get("managedFields") or []
            if entry.get("manager") == FIELD_MANAGER
        ]
        return cls(
            metadata["namespace"],
            metadata["name"],
            # The answer to a dry run of a create has none.
            metadata.get("resourceVersion", ""),
            metadata.get("annotations") or {},
            {key: value or "" for key, value in (raw.get("data") or {}).items()},
            _names(fields.get("f:metadata", {}).get("f:annotations", {}) for fields in ours),
            _names(fields.get("f:data", {}) for fields in ours),
            bool(metadata.get("ownerReferences")),
            bool(raw.get("immutable")),
        )

    def holds(self, text: str) -> bool:
        return any(text.encode() in base64.b64decode(value) for value in self.encoded_data.values())


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    secrets: frozenset[str]
    """The names of the Secrets that its pods read."""
    rollout: Rollout

    @classmethod
    def parse(cls, kind: str, raw: Mapping[str, Any]) -> Self:
        pod = (raw["spec"].get("template") or {}).get("spec") or {}
        names, metadata = frozenset(filter(None, _secrets_of(pod))), raw["metadata"]
        return cls(kind, metadata["namespace"], metadata["name"], names, Rollout.parse(kind, raw))

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


@dataclass(frozen=True)
class Pod:
    name: str
    secrets: frozenset[str]
    made_at: datetime

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> Self:
        names, metadata = frozenset(filter(None, _secrets_of(raw["spec"]))), raw["metadata"]
        return cls(metadata["name"], names, moment(metadata["creationTimestamp"]))

    def __str__(self) -> str:
        return f"Pod/{self.name}"


def _names(managed: Iterable[Iterable[str]]) -> frozenset[str]:
    return frozenset(key[2:] for fields in managed for key in fields if key.startswith("f:"))


def _secrets_of(pod: Mapping[str, Any]) -> Iterator[str | None]:
    for container in (*pod.get("containers", ()), *pod.get("initContainers", ())):
        for variable in container.get("env", ()):
            yield variable.get("valueFrom", {}).get("secretKeyRef", {}).get("name")
        for source in container.get("envFrom", ()):
            yield source.get("secretRef", {}).get("name")
    for volume in pod.get("volumes", ()):
        yield volume.get("secret", {}).get("secretName")
        for source in volume.get("projected", {}).get("sources") or ():
            yield source.get("secret", {}).get("name")
