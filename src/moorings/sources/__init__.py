"""Reads a folder, a bundle or a qontract-server into an `Inventory`."""
