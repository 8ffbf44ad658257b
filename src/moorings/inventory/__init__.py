"""App-interface files, read into frozen models that know their file and line."""

from moorings.inventory.inventory import Inventory

__all__ = ["Inventory"]
