"""Lists the integrations. A new one is a folder, and a line here."""

from collections.abc import Sequence

from moorings.context import Context
from moorings.contract.catalog import Integrations
from moorings.integrations.aws_resources.integration import AwsResources, entry_fields
from moorings.integrations.cloudflare import integration as cloudflare
from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.inventory import Inventory
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.sources.opening import open_inventory
from moorings.support.words import did_you_mean


def selected(names: Sequence[str] = ()) -> Integrations:
    """Returns the integrations, with those that `--only` names chosen, or all."""
    every = Integrations.of(
        VpcPeerings(),
        AwsResources(),
        cloudflare.CloudflareDns(),
        cloudflare.CloudflareResources(),
        cloudflare.CloudflareUsers(),
    )
    known = [integration.name for integration in every]
    for name in names:
        if name not in known:
            remedy = did_you_mean(name, known) + f"Choose from: {', '.join(known)}."
            raise Failure.of("usage", f"there is no integration {name}", remedy)
    return every.where(lambda integration: not names or integration.name in names)


def inventory(settings: Settings) -> Inventory:
    """Opens the inventory with all the fields that the integrations read from a server."""
    return open_inventory(settings, entry_fields)


def context(settings: Settings) -> Context:
    """Returns the context for a run that uses the integrations."""
    return Context(settings, inventory(settings))
