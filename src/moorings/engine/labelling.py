"""Declares an item's label, and names the item in each of its components."""

from typing import Any, cast

import pulumi

from moorings.contract.labels import LABEL_TYPE, Labelled
from moorings.contract.names import ITEM_TYPE

_OWNER = "belongsTo"


class Labelling:
    """Uses only inputs. Registering an output would cost another write of the whole state."""

    def __init__(self, item: Labelled) -> None:
        self._item = item
        self._title: pulumi.Input[str] = item.title

    def declare(self, parent: pulumi.Resource, *, is_shown: bool) -> None:
        item, options = self._item, pulumi.ResourceOptions(parent=parent)
        label = pulumi.ComponentResource(*item.label, dict(item.label_inputs), options)
        # `pulumi stack` lists in the order of registration, so the components wait for the label.
        self._title = label.urn.apply(lambda _: item.title)
        if is_shown:
            # An update hides an unchanged row unless it has a message. A passing one is enough.
            pulumi.log.info(f"{item.key} is {item.title}", label, ephemeral=True)

    def with_title(
        self, args: pulumi.ResourceTransformationArgs
    ) -> pulumi.ResourceTransformationResult | None:
        """Adds the title to a component's inputs, which no provider ever sees."""
        if args.type_ in (ITEM_TYPE, LABEL_TYPE) or isinstance(
            args.resource, pulumi.CustomResource
        ):
            return None
        inputs = {**cast(dict[str, Any], args.props or {}), _OWNER: self._title}
        return pulumi.ResourceTransformationResult(inputs, args.opts)
