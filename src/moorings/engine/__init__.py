"""Runs Pulumi stacks. It knows integrations only through `moorings.contract`."""
