"""The peerings as they are now, declared, held and live, or as they were once applied."""

from collections.abc import Collection
from datetime import datetime

from moorings.context import Context
from moorings.engine.automation.workspace import open_run
from moorings.integrations import registry
from moorings.settings import Settings
from moorings.support.times import Period
from moorings.topology.chart import chart
from moorings.topology.evidence import read_stack_states
from moorings.topology.looking_back import look_back
from moorings.topology.model import Topology


def read_topology(
    settings: Settings, clusters: Collection[str] = (), *, with_flows: bool = False
) -> Topology:
    """Returns all links, or those of the clusters and VPC files that `clusters` names.

    It writes nothing, and runs no engine. A lookup that fails leaves its links `unknown`, with an
    error in `problems`. `with_flows` adds the broken flows.
    """
    context = _context(settings)
    with open_run(context) as run:
        stacks = read_stack_states(run)
    return chart(context, stacks, clusters, with_flows=with_flows)


def read_past_topology(
    settings: Settings, when: datetime | Period, clusters: Collection[str] = ()
) -> Topology:
    """Returns the links that were applied at a time, or at the end of a period.

    It reads the backend's history, and not the cloud. The inventory only tells where stacks are.
    """
    with open_run(_context(settings)) as run:
        return look_back(run, when if isinstance(when, Period) else Period(when, when), clusters)


def _context(settings: Settings) -> Context:
    # `only` chooses the integrations that run. Here it would just hide every link.
    return registry.context(settings.model_copy(update={"only": ()}))
