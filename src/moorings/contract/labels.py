"""Labels name an item in Pulumi's own views, which list nothing but types and resource names."""

import re
from abc import abstractmethod
from collections.abc import Mapping

from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey

LABEL_TYPE = "moorings:index:Label"

# Among others, `:` divides a URN, `*` is a target's wildcard, and `<{%` starts a colour.
_UNSAFE = re.compile(r"[^\w .,@/+=<>()-]")


class Labelled(Item):
    """An item whose key tells a person nothing, such as a pair of VPC ids.

    It gets a label: a child component without resources, which a rename can replace at no risk.
    """

    @property
    @abstractmethod
    def label_inputs(self) -> Mapping[str, str]:
        """Returns what the label's page says of the item. It may hold no secret."""

    @property
    def title(self) -> str:
        return _UNSAFE.sub("-", f"{self.name} ({self.summary})")

    @property
    def label(self) -> ResourceKey:
        """Ends with the key, so it is unique, and a search for either finds the other."""
        return ResourceKey(LABEL_TYPE, f"{self.title} {self.key}")


def labels_of(item: Item) -> list[ResourceKey]:
    """Returns the item's label, if it has one."""
    return [item.label] if isinstance(item, Labelled) else []
