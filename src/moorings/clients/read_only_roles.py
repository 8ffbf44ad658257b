"""Picks the role that a preview assumes. A cluster in OCM offers a grant, not a role to name."""

from dataclasses import replace

from moorings.clients.ocm import Ocm
from moorings.inventory import Inventory
from moorings.inventory.access import Organization
from moorings.inventory.identity import is_ocm_network_role
from moorings.inventory.models import OcmOrganization
from moorings.problems import Failure
from moorings.settings import Settings, read_only
from moorings.support.concurrency import attempt


class ReadOnlyRoles:
    def __init__(self, settings: Settings, inventory: Inventory, ocm: Ocm) -> None:
        self._settings = settings
        self._inventory = inventory
        self._ocm = ocm

    def in_place_of(self, role: str, caller: str) -> str:
        """An exact entry in the settings wins, then OCM's grant to the caller, then a pattern."""
        is_from_ocm = self._is_from_ocm(role)
        if is_from_ocm and (found := self._ocm.read_only_role(self._organizations(), role, caller)):
            return found
        try:
            return read_only.role_for(self._settings, role)
        except Failure as failure:
            raise self.with_advice(failure, role, caller) from None

    def with_advice(self, failure: Failure, role: str, caller: str) -> Failure:
        """Adds how to get a read-only role, to a failure that comes from the lack of one."""
        if not self._settings.is_read_only:
            return failure
        advice, lacking = read_only.advice_on_role(role, caller), ["role_refused"]
        if self._is_from_ocm(role):
            advice = (
                "In OCM, grant `read-only` access to this cluster to the IAM user of the "
                f"read-only keys. Those are now {caller}."
            )
            lacking.append("no_read_only_access")
        return Failure(
            *(replace(p, remedy=advice) if p.code in lacking else p for p in failure.problems)
        )

    def _is_from_ocm(self, role: str) -> bool:
        if not self._settings.is_read_only or role in self._settings.read_only_roles:
            return False
        return self._ocm.has_granted(role) or is_ocm_network_role(role)

    def _organizations(self) -> list[Organization]:
        files = self._inventory.each(OcmOrganization).values()
        readable = (file for file in files if not isinstance(file, Failure))
        found = (attempt(Organization.of, file, self._inventory) for file in readable)
        return [each for each in found if not isinstance(each, Failure)]
