"""The part of a namespace file that several integrations read."""

from typing import Annotated, Self

from pydantic import model_validator

from moorings.inventory import Inventory
from moorings.inventory.base import Fault, File, Model, Ref, to
from moorings.inventory.models import CLUSTER, NAMESPACE, Cluster
from moorings.inventory.values import Text
from moorings.publish.target import NO_CLUSTER, VAULT_ALONE


class Block(Model):
    """One provisioner's entries. They are read one by one, so that a fault stays with its own."""

    provider: Text


class Namespace(File):
    """Only the fields that say whether it has cloud resources, so that others may be faulty."""

    KIND = NAMESPACE

    delete: bool = False
    """True is the same as removing all of its entries."""
    managed_external_resources: bool = False
    """Must be true for `externalResources` to count."""
    external_resources: tuple[Block, ...] = ()
    """The namespace's cloud resources, in one block for each account."""


class Publication(File):
    """The fields that say where a namespace's outputs go."""

    cluster: Annotated[Ref, to(CLUSTER)] | None = None
    """The cluster that gets its Secrets. It is required, unless `vaultOnly` is true."""
    cluster_admin: bool = False
    vault_only: bool = False
    """True publishes the outputs of its entries to Vault alone, and makes no Secrets."""

    @model_validator(mode="after")
    def _has_somewhere_to_publish(self) -> Self:
        if self.cluster is None and not self.vault_only:
            remedy = f"Set `cluster`. {VAULT_ALONE}"
            raise Fault("`cluster` is missing or empty", remedy, "missing_field", "cluster")
        return self

    def cluster_name(self, inventory: Inventory) -> str:
        return inventory.get(self.cluster, Cluster).name if self.cluster else NO_CLUSTER
