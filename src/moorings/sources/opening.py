"""Opens whatever `--inventory` names: a folder, a bundle file or a qontract-server."""

from pathlib import Path

from moorings.inventory.inventory import Inventory
from moorings.settings import Settings
from moorings.sources.bundle import Bundle
from moorings.sources.folder import load_inventory


def open_inventory(settings: Settings) -> Inventory:
    source = settings.inventory
    if isinstance(source, Path):
        return Bundle(source) if source.is_file() else load_inventory(source)
    from moorings.sources.graphql import ServedInventory
    from moorings.sources.qontract import QontractServer

    server = QontractServer(source, settings)
    return ServedInventory(server, server.pin())


def checkout_of(settings: Settings) -> Path | None:
    """The folder that holds `data/`, unless the inventory comes from elsewhere."""
    source = settings.inventory
    return source if isinstance(source, Path) and not source.is_file() else None
