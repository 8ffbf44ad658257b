"""Where an item's outputs go in Kubernetes. Items record it, so it is a stored format."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from moorings.problems import Origin, Problem
from moorings.publish import sizes, templates

NO_CLUSTER = "-"
"""Stands in Vault paths for the cluster of a namespace that has none. No cluster has this name."""
VAULT_ALONE = (
    "With no cluster to write to, set `vaultOnly: true` in the namespace's file, and its outputs "
    "go to Vault alone."
)

_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_NAMESPACE = re.compile(rf"(?=.{{1,63}}$){_LABEL}")
_NAME = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")
_DATA_KEY = re.compile(r"(?!\.$|\.\.)[\w.-]{1,253}", re.ASCII)
_ANNOTATION_KEY = re.compile(
    rf"({_LABEL}(\.{_LABEL})*/)?[a-z0-9]([\w.-]{{0,61}}[a-z0-9])?", re.ASCII | re.IGNORECASE
)


class SecretPlace(NamedTuple):
    cluster: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


@dataclass(frozen=True)
class OutputChange:
    """A change to one published secret. It names keys, never values."""

    op: Literal["create", "update", "delete"]
    path: str
    keys: tuple[str, ...] = ()
    target: Literal["vault", "kubernetes"] = "vault"
    """In Kubernetes, `path` is cluster/namespace/name."""
    restarts: tuple[str, ...] = ()
    """The workloads that use it, as Kind/name."""


class SecretTarget(BaseModel):
    model_config = ConfigDict(frozen=True)

    cluster: str
    namespace: str
    name: str
    annotations: dict[str, str] = {}
    as_admin: bool = False
    template: dict[str, str] | None = None
    """The `data` of `output_format`. None publishes the outputs as they are."""
    owner: str
    """The `qontract.integration` annotation, such as `terraform_resources`."""
    owner_version: str
    vault_only: bool = False
    """If so, there is no Secret, and its place only names the path in Vault."""

    @model_serializer(mode="wrap")
    def _as_stored(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leaves out an unused `vault_only`, which would make every older record differ."""
        return {key: value for key, value in dump(self).items() if key != "vault_only" or value}

    @property
    def place(self) -> SecretPlace:
        return SecretPlace(self.cluster, self.namespace, self.name)

    def bare(self) -> "SecretTarget":
        """Returns a copy with only what it takes to delete the Secret."""
        return self.model_copy(update={"annotations": {}, "template": None})

    def check(self, keys: Collection[str], origin: Origin | None = None) -> list[Problem]:
        """Returns what would keep outputs with these keys from being published. Works offline."""
        rendering = templates.check(self.template, keys, origin) if self.template else []
        oversized = sizes.oversized_annotations(f"Secret {self.name}", self.annotations, origin)
        return [*self.misnamed(keys, origin), *oversized, *rendering]

    def misnamed(self, keys: Collection[str], origin: Origin | None = None) -> Iterator[Problem]:
        rules = (
            ([self.namespace], _NAMESPACE, "a namespace's name", "63 of a-z, 0-9 and `-`"),
            ([self.name], _NAME, "a Secret's name", "253 of a-z, 0-9, `-` and `.`"),
            (self.template or keys, _DATA_KEY, "a Secret's key", "253 letters, digits and `-_.`"),
            (self.annotations, _ANNOTATION_KEY, "an annotation", "63 letters, digits and `-_.`"),
        )
        for names, pattern, what, allowed in rules:
            for name in names:
                if not pattern.fullmatch(name):
                    message = f"Kubernetes does not take `{name[:80]}` as {what}"
                    yield Problem("invalid_value", message, f"Use up to {allowed}.", origin)
