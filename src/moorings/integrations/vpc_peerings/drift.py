"""Compares links with the live cloud, field by field. With no difference, no engine has to run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from moorings.context import Context
from moorings.contract.identities import with_current_login
from moorings.contract.integration import Drift
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings.link import Link, links_in
from moorings.integrations.vpc_peerings.observe import Sighting, sight_again
from moorings.integrations.vpc_peerings.ownership import api_rule, link_ids
from moorings.integrations.vpc_peerings.undeclared import is_by_hand, once_declared
from moorings.support.concurrency import attempt_each, unwrap


def differences(
    link: Link, sightings: Mapping[str, Sighting], state: StackState
) -> Iterator[Drift]:
    """Covers every declared field that can change without a new id."""
    drift = partial(Drift, item=link.name)
    link_id = state.ids.get(link.request)
    yield from _link_differences(link, link_id, sightings, state)
    if state.ids.get(link.acceptance) != link_id:
        yield drift("missing", "acceptance", link.key)
    for _, side, table_id, destination in link.routes():
        table = sightings[side.vpc_id].tables.get(table_id)
        route = table.routes.get(str(destination)) if table else None
        subject = f"{destination} in {table_id} of {side.name}"
        if route is None:
            yield drift("missing", "route", subject)
        elif route.target != link_id:
            yield drift(
                "changed", "route", subject, field="target", expected=link_id, actual=route.target
            )
        elif route.is_blackhole:
            yield drift("blackhole", "route", subject, actual=route.target)
    for _, side, group_id, source in link.rules():
        group = sightings[side.vpc_id].api_group
        found = group.ingress.get(api_rule(source)) if group else None
        subject = f"{source} in {group_id} of {side.name}"
        if found is None:
            yield drift("missing", "rule", subject)
        elif found != (wanted := link.rule_description) and not is_by_hand(found):
            yield drift(
                "changed", "rule", subject, field="description", expected=wanted, actual=found
            )


def _link_differences(
    link: Link, link_id: str | None, sightings: Mapping[str, Sighting], state: StackState
) -> Iterator[Drift]:
    drift = partial(Drift, noun="link", item=link.name)
    for side in link.sides_in_aws:
        live = next((p for p in sightings[side.vpc_id].peerings if p.id == link_id), None)
        if live is None or live.status != "active":
            status = live.status if live else None
            yield drift(
                "changed" if live and live.is_live else "missing",
                subject=link_id or link.key,
                field="status",
                expected="active",
                actual=status,
            )
            return
        wanted = link.tags_in_aws(side)
        for key in sorted({*wanted, *once_declared(link, side, state)}):
            if (expected := wanted.get(key)) != (actual := live.tags.get(key)):
                subject = f"{live.id} at {side.name}"
                yield drift(
                    "changed",
                    subject=subject,
                    field=f"tags.{key}",
                    expected=expected,
                    actual=actual,
                )


def stack_drift(context: Context, state: StackState, others: Sequence[StackState]) -> list[Drift]:
    links = links_in(state)
    found: list[Drift] = []
    seen: dict[str, tuple[str, Sighting]] = {}

    def look(position: int) -> list[Sighting | None]:
        sides = links[position].sides
        return [sight_again(context, with_current_login(context, s.identity), s) for s in sides]

    for link, outcome in zip(links, attempt_each(look, range(len(links))).values(), strict=True):
        sightings = {}
        for side, sighting in zip(link.sides, unwrap(outcome), strict=True):
            if sighting is None:
                found.append(Drift("missing", "VPC", f"{side.vpc_id} of {side.name}", link.name))
                continue
            sightings[side.vpc_id] = sighting
            seen[side.vpc_id] = side.name, sighting
            for table in (
                sorted(sighting.tables.keys() - side.route_tables) if side.route_tables else ()
            ):
                found.append(
                    Drift("unmanaged", "route table", f"{table} of {side.name}", link.name)
                )
        if len(sightings) == 2:
            found += differences(link, sightings, state)
    held = {link_id for known in (state, *others) for link_id in link_ids(known)}
    return list(dict.fromkeys([*found, *_strays(seen, held)]))


def _strays(seen: Mapping[str, tuple[str, Sighting]], held: set[str]) -> Iterator[Drift]:
    """In the VPCs that a stack links. A blackhole over a held link is reported by its stack."""
    for name, sighting in seen.values():
        for peering in sighting.peerings:
            if peering.is_live and peering.id not in held:
                ends = f"{peering.requester_vpc} to {peering.accepter_vpc}"
                yield Drift("unmanaged", "link", f"{peering.id} from {ends}", actual=peering.status)
        for table in sighting.tables.values():
            for destination, route in table.routes.items():
                if route.is_blackhole and route.target not in held:
                    subject = f"{destination} in {table.id} of {name}"
                    yield Drift("blackhole", "route", subject, actual=route.target)
