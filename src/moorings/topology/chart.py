"""Puts the links, their VPCs and their accounts into one value, in a fixed order."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

from moorings.context import Context
from moorings.engine.stacks.selection import selection_in_words
from moorings.inventory import Inventory, models
from moorings.problems import Failure, Problem, errors_in, in_reading_order
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.sources.snapshot import Snapshot
from moorings.support import git
from moorings.topology.broken_flows import BrokenFlows
from moorings.topology.evidence import StackStates
from moorings.topology.gather import Gathering
from moorings.topology.model import Account, Box, Presence, Stamp, Topology
from moorings.topology.states import describe

_NOTHING = Problem(
    "no_links",
    "there is no link to show",
    "For peerings, --account names the infra account, whose stack holds the link.",
    severity="warning",
)
_TO_DISCOVER = "`moorings discover` writes files for the peerings that exist in AWS."


def chart(
    context: Context,
    stacks: StackStates,
    clusters: Collection[str] = (),
    *,
    with_flows: bool = False,
) -> Topology:
    stamp = Stamp(datetime.now(UTC), _commit_of(context))
    gathering = Gathering(context, stacks, clusters)
    evidence = gathering.evidence()
    networks = _best_known(t.box for each in evidence for t in each.terminals)
    peerings = [
        replace(p, requester=networks[p.requester].key, accepter=networks[p.accepter].key)
        for p in map(describe, evidence)
    ]
    problems = [*gathering.problems, *(p for peering in peerings for p in peering.problems)]
    if not (peerings or errors_in(problems)):
        remedy = _NOTHING.remedy if context.settings.account else _TO_DISCOVER
        problems.append(replace(_NOTHING, remedy=remedy))
    topology = Topology(
        _accounts(context.inventory, {box.account_id for box in networks.values()}),
        tuple(sorted({*networks.values()}, key=lambda box: (box.name, box.key))),
        tuple(sorted(peerings, key=lambda peering: (peering.name, peering.key))),
        in_reading_order(problems),
        selection_of(context.settings, clusters),
        stamp=stamp,
    )
    if not with_flows:
        return topology
    has_all_accounts = not selection_in_words(context.settings)

    def is_wanted(box: Box) -> bool:
        return gathering.focus.takes_box(box) and (has_all_accounts or box.key in networks)

    return _with_flows(topology, context, BrokenFlows(context, is_wanted))


def selection_of(settings: Settings, clusters: Collection[str]) -> str:
    """Returns the options that leave links out."""
    focus = (f"--cluster {name}" for name in sorted({*clusters}))
    return " ".join((selection_in_words(settings), *focus)).strip()


def _commit_of(context: Context) -> str | None:
    if isinstance(context.inventory, Snapshot):
        return context.inventory.commit
    folder = checkout_of(context.settings)
    head = git.head_commit(folder) if folder else None
    return head.sha + "-dirty" * head.is_modified if head else None


def _with_flows(topology: Topology, context: Context, broken: BrokenFlows) -> Topology:
    known = {box.key: box for box in topology.networks}
    boxes = [*({box.key: box for box in broken.boxes} | known).values()]
    return replace(
        topology,
        accounts=_accounts(context.inventory, {box.account_id for box in boxes}),
        networks=tuple(sorted(boxes, key=lambda box: (box.name, box.key))),
        problems=in_reading_order((*topology.problems, *broken.warnings)),
        broken_flows=tuple(broken.flows),
    )


def _best_known(mentions: Iterable[Box]) -> dict[str, Box]:
    """Returns the best box for each key. One role may find a VPC that another cannot."""

    def vagueness(box: Box) -> tuple[object, ...]:
        is_nameless = box.name == box.key
        rank = get_args(Presence).index(box.presence)
        return rank, box.kind != "cluster", is_nameless, box.name

    best: dict[str, Box] = {}
    for box in sorted(mentions, key=vagueness):
        best.setdefault(box.key, box)
    placed = {n.name: n for n in reversed(best.values()) if n.kind == "cluster" and n.vpc_id}
    return {
        key: placed.get(n.name, n) if n.kind == "cluster" and not n.vpc_id else n
        for key, n in best.items()
    }


def _accounts(inventory: Inventory, ids: Collection[str | None]) -> tuple[Account, ...]:
    files = inventory.each(models.Account).values()
    named = sorted((file.name, file.uid) for file in files if not isinstance(file, Failure))
    names: dict[str | None, str] = {uid: name for name, uid in reversed(named)}
    accounts = (Account(account_id, names.get(account_id)) for account_id in ids)
    return tuple(sorted(accounts, key=lambda a: (a.id is None, a.name is None, a.title)))
