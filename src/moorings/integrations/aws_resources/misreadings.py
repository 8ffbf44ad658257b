"""The places where qontract-reconcile reads a file otherwise than it is written.

A new resource gets what the file says. An adopted one keeps what it has, and each plan says so,
until that place in the file is edited.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.spec import Spec
from moorings.integrations.aws_resources.yaml_types import is_misread
from moorings.inventory import Inventory
from moorings.inventory.parser import Node

KEPT = "kept_as_adopted"


class Doubt(NamedTuple):
    key: str
    written: str
    why: str
    remedy: str
    """`{kept}` stands for the live value."""
    attributes: tuple[str, ...] = ()
    """The attributes of the entry's main resource that may hold the value in an old state."""
    output: str = ""
    """The output that holds it there, if no attribute does."""
    is_possible: bool = True
    """False if qontract-reconcile would read today's files rightly."""


class Applied:
    """What has been applied of an account's entries. This one knows of nothing.

    An entry is given as it stands in its namespace's file.
    """

    def kept(self, entry: Node, doubt: Doubt) -> str | None:
        """Returns the value that stays in place of the written one, if any."""
        return None

    def old_output(self, entry: Node, key: str) -> str | None:
        """Returns what the state that is being adopted has published for the entry."""
        return None

    def template(self, spec: Spec, entry: Node, key: str, written: str) -> str:
        """Returns the template that keeps the bytes of one key of the entry's Secret."""
        return written

    def parameters(self, group: ResourceKey, old_name: str) -> Mapping[str, str]:
        """Returns the values that a parameter group was last given, by lower-case name."""
        return {}

    def holder(self, key: ResourceKey) -> str | None:
        """Returns the identifier of the entry whose record lists this resource."""
        return None


def doubts_in(
    values: Node, renamed: Mapping[str, str], inventory: Inventory, *, is_region_read: bool
) -> Iterator[Doubt]:
    """Yields the doubts about an entry's merged values. `renamed` has new names by old name."""
    for old, new in renamed.items():
        given = [key for key in values if key in (old, new) and isinstance(values[key], str)]
        if given == [old, new] and values[old] != values[new]:
            remedy = f"To make the change, name this key `{old}`. Otherwise remove it."
            why = f"read `{old}` in its place"
            yield Doubt(new, str(values[new]), why, remedy, (new, old))
    if is_misread(inventory, values, key := "engine_version"):
        version = str(values[key])
        remedy = f"To make the change, write `'{version}'` in quotes. Otherwise write `'{{kept}}'`."
        yield Doubt(key, version, "read it as a number", remedy, (key,))
    if isinstance(region := values.get("region"), str) and not values.get("availability_zone"):
        remedy = f"Write `region: {{kept}}`. Until then, the Secret goes on naming {region}."
        yield Doubt("region", region, "ignored it", remedy, is_possible=not is_region_read)
