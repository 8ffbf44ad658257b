"""Matches what is declared with what the stacks hold and with what is live, link by link."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from moorings.context import Context
from moorings.contract.identities import with_current_login, with_forget_hint
from moorings.contract.names import stack_name, unit_in
from moorings.engine.stacks.selection import select, why_skipped
from moorings.integrations import registry
from moorings.integrations.vpc_peerings import NAME, OLD_NAME, names
from moorings.integrations.vpc_peerings import recorded_links as continuity
from moorings.integrations.vpc_peerings.conflicts import declared_conflicts
from moorings.integrations.vpc_peerings.connections import Connection, Fault, MeshEnd
from moorings.integrations.vpc_peerings.declare import declare
from moorings.integrations.vpc_peerings.desire import resolve
from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.integrations.vpc_peerings.link import Side, links_in
from moorings.integrations.vpc_peerings.observe import Sighting, Snapshot, observe, sight_again
from moorings.inventory.checks import doubts_about_everything
from moorings.problems import Failure, Problem, errors_in
from moorings.support.concurrency import attempt_each
from moorings.support.words import did_you_mean
from moorings.topology import terminals
from moorings.topology.evidence import Evidence, Held
from moorings.topology.stacks import Holdings


class Gathering:
    def __init__(self, context: Context, holdings: Holdings, clusters: Collection[str]) -> None:
        self._context = context
        self._holdings = holdings
        self._focus = frozenset(clusters)
        self._integration = VpcPeerings()
        self._declarations = declare(context.inventory)
        self._connections = sorted(
            (*self._declarations.connections, *self._declarations.frozen),
            key=lambda connection: (connection.name, str(connection.origin)),
        )
        self._faults = [
            *self._declarations.faults,
            *declared_conflicts(self._declarations.connections),
        ]
        self._recorded = {account: links_in(state) for account, state in holdings.states.items()}
        self._held = [
            held
            for account, links in sorted(self._recorded.items())
            for link in sorted(links, key=lambda link: link.key)
            if (held := Held(account, holdings.states[account], link)).peering_id
        ]
        self._accounts = self._chosen_accounts()
        self._check_focus()
        self.problems = list(self._general_problems())

    def evidence(self) -> list[Evidence]:
        connections = [c for c in self._connections if self._is_chosen(c.account, c.clusters)]
        snapshot = observe(self._context, connections)
        declared: dict[str, Evidence] = {}
        for connection in connections:
            for evidence in self._declared(connection, snapshot):
                declared.setdefault(evidence.key, evidence)
        found = self._with_held(declared)
        return [*found, *self._strays(found)]

    def _chosen_accounts(self) -> set[str]:
        accounts = {*self._holdings.states, *self._holdings.unreadable}
        accounts |= {connection.account for connection in self._connections}
        accounts |= {fault.account for fault in self._faults if fault.account}
        stacks = {stack_name(NAME, account) for account in accounts}
        return set(map(unit_in, select(self._context, registry.selected(), stacks)))

    def _check_focus(self) -> None:
        known = self._declarations.clusters.union(
            *(fault.clusters for fault in self._faults), *(h.link.clusters for h in self._held)
        )
        if unknown := sorted(self._focus - known):
            remedy = did_you_mean(unknown[0], known) + "Give the `name` of a cluster file."
            raise Failure.of("usage", f"there is no cluster {unknown[0]}", remedy)

    def _is_chosen(self, account: str | None, clusters: Collection[str]) -> bool:
        """What cannot be placed may concern anything."""
        return (account is None or account in self._accounts) and (
            not (self._focus and clusters) or not self._focus.isdisjoint(clusters)
        )

    def _general_problems(self) -> Iterator[Problem]:
        yield from doubts_about_everything(self._context.inventory)
        yield from self._holdings.backend_problems
        for account in self._accounts:
            yield from self._holdings.doubts_about(account)
        for fault in self._faults:
            if self._is_chosen(fault.account, fault.clusters):
                yield from fault.problems

    def _declared(self, connection: Connection, snapshot: Snapshot) -> Iterator[Evidence]:
        account, found = connection.account, resolve(connection, snapshot)
        state = self._holdings.states.get(account)
        lookups = continuity.lookup_problems(
            connection,
            found,
            self._recorded.get(account, []),
            state.ledger.forgotten_clusters if state else (),
            self._declarations.clusters,
        )
        problems = connection.fault(*found.problems, *lookups).problems
        self.problems += problems
        doubts = errors_in(problems) if found.failed_ends else ()
        if found.failed_ends and not doubts:
            return  # Its cluster was forgotten.
        wanted = {each.link.key: each.link for each in found.wanted}
        [requester] = terminals.declared(self._context, connection.requester, snapshot)
        for accepter in terminals.declared(self._context, connection.accepter, snapshot):
            if accepter.network.key == requester.network.key:
                continue
            name, key = (
                connection.name,
                names.link_name(requester.network.key, accepter.network.key),
            )
            if isinstance(connection.accepter, MeshEnd) and accepter.network.vpc_id:
                name = names.mesh_link_name(name, account, accepter.network.vpc_id)
            yield Evidence(
                key,
                name,
                (requester, accepter),
                connection,
                wanted.get(key),
                doubts=[*doubts, *self._holdings.doubts_about(account)],
                problems=[*errors_in(problems), *self._faults_of(connection)],
                disabled=self._why_disabled(account, connection.clusters),
            )

    def _faults_of(self, connection: Connection) -> Iterator[Problem]:
        for fault in self._faults:
            if (fault.requester, fault.connection) == (connection.requester.name, connection.name):
                yield from fault.problems

    def _why_disabled(self, account: str, clusters: Collection[str]) -> str | None:
        if disabled := self._declarations.disabled_clusters.intersection(clusters):
            return f"{min(disabled)} disables {OLD_NAME}"
        reason = why_skipped(self._context, self._integration, stack_name(NAME, account))
        return reason and f"account {account} is {reason}"

    def _with_held(self, declared: dict[str, Evidence]) -> list[Evidence]:
        """Where a connection's VPCs could not be found, the links that it made stand for it."""
        unresolved = [evidence for evidence in declared.values() if evidence.wanted is None]
        found, covered = [], set()
        for held in self._held:
            entry = declared.get(held.link.key)
            if entry or self._is_chosen(held.account, held.link.clusters):
                entry = entry or next((e for e in unresolved if _made(e, held)), None)
                covered.update([entry.key] if entry else [])
                found.append((held, entry))
        sides = [side for held, entry in found for side in self._sides(held, entry)]
        seen = attempt_each(lambda position: self._sight(sides[position]), range(len(sides)))
        pairs = [[(sides[n], seen[n]) for n in (at, at + 1)] for at in range(0, len(sides), 2)]
        return [
            *(self._of_held(*match, pair) for match, pair in zip(found, pairs, strict=True)),
            *(evidence for key, evidence in declared.items() if key not in covered),
        ]

    def _sides(self, held: Held, entry: Evidence | None) -> Iterator[Side]:
        """As recorded, under the names and roles that the inventory gives them now."""
        now = {t.network.key: t for t in entry.terminals} if entry else {}
        for side in held.link.sides:
            if (terminal := now.get(side.vpc_id)) and terminal.sighting:
                changes = {"name": terminal.network.name, "identity": terminal.sighting.identity}
                yield side.model_copy(update=changes)
            else:
                yield side

    def _sight(self, side: Side) -> Sighting | None:
        return sight_again(self._context, with_current_login(self._context, side.identity), side)

    def _of_held(
        self,
        held: Held,
        entry: Evidence | None,
        seen: list[tuple[Side, Sighting | Failure | None]],
    ) -> Evidence:
        requester, accepter = (terminals.recorded(side, outcome) for side, outcome in seen)
        evidence = entry or self._undeclared(held, Evidence("", "", (requester, accepter)))
        doubts = list(evidence.doubts)
        if entry and not entry.wanted and all(outcome for _, outcome in seen):
            # Both VPCs may be there, yet the connection no longer finds them.
            doubts += entry.problems
        if not doubts:
            doubts = [
                with_forget_hint(problem, side.cluster)
                for side, outcome in seen
                if isinstance(outcome, Failure)
                for problem in outcome.while_(f"connection {held.link.name}").problems
            ]
        return replace(
            evidence,
            key=held.link.key,
            name=entry.name if entry and entry.wanted else held.link.name,
            terminals=(requester, accepter),
            held=held,
            doubts=doubts,
        )

    def _undeclared(self, held: Held, blank: Evidence) -> Evidence:
        """Unless a fault hides its entry, or an account that was not chosen declares it now."""
        link, inventory = held.link, self._context.inventory
        reasons = continuity.doubts_about_removal(link, held.account, self._declarations, inventory)
        doubts = [problem for problem in reasons if problem.code != "connection_moved"]
        doubts += [p for f in self._declarations.faults if _may_hide(f, held) for p in f.problems]
        return replace(
            blank,
            connection=next(continuity.new_homes(link, held.account, self._declarations), None),
            doubts=[*doubts, *doubts_about_everything(inventory)],
            disabled=self._why_disabled(held.account, link.clusters),
        )

    def _strays(self, found: list[Evidence]) -> Iterator[Evidence]:
        seen = [terminal for evidence in found for terminal in evidence.terminals]
        known = {held.peering_id for held in self._held}
        known |= {live.id for evidence in found if (live := evidence.live)}
        strays = {
            peering.id: peering
            for terminal in seen
            if terminal.sighting and (not self._focus or terminal.network.name in self._focus)
            for peering in terminal.sighting.peerings
            if peering.is_live and peering.id not in known
        }
        directory = terminals.Directory(
            self._context,
            seen,
            (side for held in self._held for side in held.link.sides),
            (connection.accepter for connection in self._connections),
        )
        for peering in strays.values():
            yield Evidence(
                peering.id,
                peering.tags.get("Name") or peering.id,
                directory.ends_of(peering),
                stray=peering,
                # A stack that could not be read may hold it.
                doubts=list(self._holdings.doubts),
            )


def _made(entry: Evidence, held: Held) -> bool:
    """Whether this is the held link's entry, as far as can be told without its VPCs."""
    connection, link = entry.connection, held.link
    if connection is None or connection.account != held.account:
        return False
    requester, accepter = (terminal.network for terminal in entry.terminals)
    if accepter.vpc_id and accepter.kind == "vpc":
        is_same_far_end = accepter.vpc_id == link.accepter.vpc_id
    else:
        is_same_far_end = accepter.name == link.accepter.name
    is_mesh = isinstance(connection.accepter, MeshEnd)
    is_same_entry = connection.name == link.connection and not (is_mesh and accepter.vpc_id)
    return requester.name == link.requester.name and (is_same_far_end or is_same_entry)


def _may_hide(fault: Fault, held: Held) -> bool:
    """A faulty entry may be this link's under a new name, so any of its cluster's counts."""
    return not fault.clusters or not fault.clusters.isdisjoint(held.link.clusters)
