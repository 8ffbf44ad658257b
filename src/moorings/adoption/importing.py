"""Works out the state that a stack would have if it had made the matched resources itself.

A refresh imports a resource of which the state has only the import id, and a refresh can do
nothing but read. An update with the `import` option would fail wherever the cloud differs from the
program or, on newer engines, go on to change it. All of this happens on a copy.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from moorings.contract.adoption import Match, Matches
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.names import ITEM_TYPE, PROVIDER_PREFIX
from moorings.contract.resource import Resource, sealed
from moorings.contract.state import StackState, record_inputs
from moorings.engine.automation.jobs import Entry
from moorings.engine.planning.narrow import Work
from moorings.engine.planning.prepare import prepare
from moorings.engine.planning.refreshing import refreshed
from moorings.engine.program import Program
from moorings.engine.stacks.edits import only, with_ledger, without
from moorings.engine.stacks.stack import Stack
from moorings.problems import Failure, Problem


def imported_state(stack: Stack, new: Matches, left_alone: Collection[str]) -> StackState:
    """Returns the stack's state with these resources, less any that turn out not to exist."""
    program = prepare(stack, replace(new.desired, imports=[]), left_alone=left_alone).program
    stack.workspace.allow(provider.identity.login for provider in program.providers.values())
    job = stack.workspace.job("trace", program)
    outcome = stack.run_job(job, lambda: stack.workspace.environment(decrypting=False), 0)
    if outcome.problems:
        raise Failure(*outcome.problems)
    traced = outcome.entries
    declared = StackState(stack.name, stack.state.item_type, {"resources": list(traced)})
    by_key = {match.key: match for match in new.found}
    read = _read(stack, program, declared, by_key)
    arriving = {
        entry["urn"]: _completed(entry, read[key], by_key[key])
        for entry in traced
        if (key := Resource.parse(entry).key) in read
    }
    if not arriving:
        return stack.state
    dead = {stack.state.cloud[key].urn for key in new.dead}
    stored = _with_records(without(stack.state, dead - arriving.keys()), new.records)
    return _merged(stored, declared, arriving)


def _read(
    stack: Stack,
    program: Program,
    declared: StackState,
    matches: Mapping[ResourceKey, Match],
) -> dict[ResourceKey, Resource]:
    unread = {
        key: replace(declared.cloud[key], id=match.import_id, inputs={})
        for key, match in matches.items()
        if not match.is_readable
    }
    ids = {declared.cloud[key].urn: m.import_id for key, m in matches.items() if m.is_readable}
    if not ids:
        return unread
    bare = [
        {**entry, "id": ids[entry["urn"]], "inputs": {}} if entry["urn"] in ids else entry
        for entry in only(declared, ids.keys()).raw_resources
    ]
    read = unread | _imported(stack, Work(program, declared.edited(bare)), {*ids.keys()}).cloud
    if overlooked := [*_overlooked(program, matches, read.keys())]:
        raise Failure(*overlooked)
    return read


def _overlooked(
    program: Program, matches: Mapping[ResourceKey, Match], read: Collection[ResourceKey]
) -> Iterator[Problem]:
    """Yields errors for what exists and was not read: the plugin calls a failed import "gone"."""
    for item in program.items:
        for key in item.resources():
            if key in matches and key not in read and matches[key].is_seen():
                yield Problem(
                    "import_failed",
                    f"{item.NOUNS[key.type]} {key.name} exists, but the provider could not import "
                    f"it as {matches[key].import_id}, and gave no reason",
                    "Look for a refused or throttled call in CloudTrail, and run again. An access "
                    "key's import needs iam:GetAccessKeyLastUsed.",
                ).about(item.name)


def _imported(stack: Stack, work: Work, urns: Collection[str]) -> StackState:
    owners = {key: item.name for item in work.program.items for key in item.resources()}
    try:
        return refreshed(stack, work, urns, owners).state
    except Failure as failure:
        if all(problem.code != "engine_failed" for problem in failure.problems):
            raise
        remedy = (
            "Mend the cause. If that resource is gone and an old state has it, let Terraform bring "
            "that up to date. Then run again."
        )
        # The engine also blames the stack for a failed step.
        problems = [problem for problem in failure.problems if problem.items] or failure.problems
        raise Failure(*(replace(problem, remedy=remedy) for problem in problems)) from failure


def _completed(entry: Entry, read: Resource, match: Match) -> Entry:
    given = entry.get("inputs", {})
    known = {
        **match.carried,
        **{name: given[name] for name in match.as_declared if name in given},
        **{name: sealed(value) for name, value in match.secrets.items()},
    }
    return entry | {
        "id": read.id,
        "inputs": {**read.inputs, **{name: known[name] for name in known.keys() & given.keys()}},
        "outputs": {**read.outputs, **known},
    }


def _merged(stored: StackState, declared: StackState, arriving: Mapping[str, Entry]) -> StackState:
    """Adds the arriving resources, each in place of a dead one if the stack has that."""
    held = stored.by_urn.keys() & {resource.urn for resource in declared.cloud.values()}
    whole = declared.edited([arriving.get(raw["urn"], raw) for raw in declared.raw_resources])
    providers = {r.urn: r.id for r in stored.resources if r.type.startswith(PROVIDER_PREFIX)}

    def bound(entry: Entry) -> Entry:
        urn = entry.get("provider", "").rpartition("::")[0]
        return entry | {"provider": f"{urn}::{providers[urn]}"} if urn in providers else entry

    entries = only(whole, {*arriving, *held}).raw_resources
    new = [bound(e) for e in entries if e["urn"] in arriving or e["urn"] not in stored.by_urn]
    kept = [raw for raw in stored.raw_resources if raw["urn"] not in arriving or raw.get("delete")]
    merged = stored.edited(_in_order([*kept, *new]))
    # With no digest, the next run looks at the whole stack.
    return with_ledger(merged, stored.ledger.model_copy(update={"built_with": ""}))


def _with_records(state: StackState, items: Iterable[Item]) -> StackState:
    records = {item.key: record_inputs(item, item.FORMAT_VERSION) for item in items}
    inputs = {r.urn: records[r.name] for r in state.of_type(ITEM_TYPE) if r.name in records}
    return state.edited(
        [
            raw | {"inputs": inputs[raw["urn"]]} if raw["urn"] in inputs else raw
            for raw in state.raw_resources
        ]
    )


def _in_order(entries: Sequence[Entry]) -> list[Entry]:
    """Puts each entry after all that it refers to, as the engine requires."""
    places = {entry["urn"]: n for n, entry in enumerate(entries) if not entry.get("delete")}
    ordered: dict[int, Entry] = {}

    def add(place: int) -> None:
        entry = entries[place]
        needed = entry.get("parent"), entry.get("provider", "").rpartition("::")[0]
        for urn in (*needed, entry.get("deletedWith"), *(entry.get("dependencies") or ())):
            if urn in places and places[urn] not in ordered:
                add(places[urn])
        ordered[place] = entry

    for place in range(len(entries)):
        add(place)
    return [*ordered.values()]
