"""Tells whose a resource is that an item is about to make, and takes back the stack's own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from pydantic.alias_generators import to_snake

from moorings.contract.adoption import adopt_command
from moorings.contract.desired import Desired, Groundwork, Import
from moorings.contract.keys import ResourceKey
from moorings.contract.names import ITEM_TYPE, unit_in
from moorings.contract.resource import Resource
from moorings.contract.traces import Recoverable
from moorings.integrations.aws_resources import waiting
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.leftovers import Leftovers, Surplus
from moorings.integrations.aws_resources.parts import Part
from moorings.integrations.aws_resources.sightings import Sighting, sight
from moorings.integrations.aws_resources.spec import KMS_KEY, Chore, Lookups
from moorings.inventory.models import Account
from moorings.problems import Failure, Problem

_COMPONENTS = {
    "elasticsearch": "moorings:aws:Domain",
    "kms": "moorings:aws:Key",
    "msk": "moorings:aws:KafkaCluster",
    "s3-sqs": "moorings:aws:BucketWithQueue",
    "secrets-manager": "moorings:aws:Secret",
}


class Ownership:
    """Adds to `desired` what takes the stack's own resources back, or clears them away."""

    def __init__(self, lookups: Lookups, desired: Desired, account: Account | None) -> None:
        self._lookups = lookups
        self._desired = desired
        self._account = account
        self._cloud = lookups.cloud
        self.state = lookups.state
        self._leftovers = Leftovers(lookups.cloud, self.state, self.state.ledger.attempts)
        self.surplus: set[str] = set()
        """The ids of what the apply removes first."""

    def recover(self, recorded: AwsItem) -> None:
        """Looks for what this item's failed creates have left, whether or not it is declared."""
        found: dict[ResourceKey, Import] = {}
        for attempt in (a for a in self.state.ledger.attempts if a.key in recorded.parts):
            is_lacking = attempt.key not in self.state.cloud and attempt.key not in found
            if is_lacking and (made := self._leftovers.made_by(attempt)):
                known = {**attempt.inputs, **made.inputs}
                found[attempt.key] = self._import(recorded, attempt.key, made.id, known)
            try:
                for surplus in self._leftovers.surplus_of(attempt):
                    self._clear_away(recorded, surplus)
            except Failure as failure:
                if not attempt.is_done:
                    raise
                told = failure.while_("looking for resources that were made twice").problems
                self._desired.problems += (p.as_warning().about(recorded.name) for p in told)
        self._desired.imports += found.values()

    def claim(self, item: AwsItem) -> None:
        """Fails for a name in use: a create could take that resource over, and a delete end it."""
        for part in item.spec.parts():
            what = f"{item.NOUNS[part.type]} {part.cloud_name or part.name}"
            if resource := self.state.cloud.get(part.key):
                owner = self.state.item_of(resource)
                if isinstance(owner, AwsItem) and owner.kind != item.kind:
                    message = f"{what} is still a part of {owner.name}, which is of another kind"
                    remedy = "Choose another identifier, or first apply the removal of that entry."
                    raise Failure.of("duplicate_resource", message, remedy)
            is_taken_in = any(found.resource == part.key for found in self._desired.imports)
            if is_taken_in or (part.type in waiting.TYPES_THAT_WAIT and self._has_back(part, item)):
                continue
            is_new_unique = resource is None and TYPES[part.type].is_unique
            if is_new_unique and item.spec.candidates(part.key, self._cloud, self.state.ids):
                raise self._not_held(what, part, item)
            if _takes_a_name(part, item, resource) and (found := find(self._cloud, part, item)):
                found.require_usable()
                if not self._was_restored(part, item, found):
                    raise self._not_held(what, part, item)
                known = {TYPES[part.type].named_by: part.cloud_name, "region": found.region}
                known |= _backups_named_by(item, part)
                self._desired.imports.append(self._import(item, part.key, found.id, known))

    def _not_held(self, what: str, part: Part, item: AwsItem) -> Failure:
        return Failure.of(
            "unmanaged_resource",
            f"{what} exists already, and stack {self.state.name} does not hold it",
            f"To take it over, run `{adopt_command(unit_in(self.state.name), item.name)}`, or "
            f"`moorings adopt` if a Terraform state has it. Otherwise {TYPES[part.type].if_taken}.",
        )

    def schedule(self, item: AwsItem, chores: Iterable[Chore]) -> None:
        for what, do in chores:
            self._desired.groundwork.append(Groundwork(item.key, partial(_without_imports, do)))
            self._note("done_first", f"the apply first {what}", item)

    def about_to_wait(self, leaving: Iterable[ResourceKey]) -> Iterator[Recoverable]:
        """Yields the keys and secrets that the deletion of these parts is going to schedule."""
        for key in (key for key in leaving if key.type in waiting.TYPES_THAT_WAIT):
            held = waiting.last_held(self.state, key)
            if held and waiting.is_scheduled(self._cloud, held) is False:
                yield held

    def _has_back(self, part: Part, item: AwsItem) -> bool:
        """Returns True if the part is a key or secret that the stack once had, and gets back."""
        held, region = waiting.last_held(self.state, part.key), item.spec.home.region
        deleted = (one for one in self.state.ledger.recoverable if one.key == part.key)
        one = held or next(deleted, None)
        if one is None or one.region not in ("", region):
            return False
        if (is_scheduled := waiting.is_scheduled(self._cloud, one)) is None:
            return False
        if held and is_scheduled:
            if part.type == KMS_KEY:
                waiting.require_given_up(held, self._account)
            elif found := find(self._cloud, part, item):
                found.require_usable()
            return False
        if part.key in self.state.cloud:
            return False
        known = {"region": region} | ({"name": part.cloud_name} if part.cloud_name else {})
        taken_in = self._import(item, part.key, one.id, known)
        if not is_scheduled:
            self._desired.imports.append(taken_in)
            return True

        def restore() -> list[Import]:
            waiting.bring_back(self._cloud, one, item.spec)
            return [taken_in]

        self._desired.groundwork.append(Groundwork(item.key, restore))
        self._note(
            "restored",
            f"{item.NOUNS[part.type]} {part.name} is in the waiting period of its deletion by this "
            "stack, so it is brought back in place of a new one",
            item,
        )
        return True

    def _was_restored(self, part: Part, item: AwsItem, found: Sighting) -> bool:
        """Returns True for one that left the state when it vanished, and was restored by hand.

        The stack must once have had it under this name and in this region.
        """
        old = self._lookups.recorded(part.key)
        if not (old and self._lookups.has_dropped(part.key)):
            return False
        names = {one.cloud_name for one in old.parts() if one.key == part.key}
        if (names, old.home.region) != ({part.cloud_name}, item.spec.home.region):
            return False
        if part.type in waiting.TYPES_THAT_WAIT:
            # A secret's ARN ends in letters that no later one of its name gets.
            return bool(self.state.exported_items.get(item.name, {}).get("arn") == found.id)
        return TYPES[part.type].is_store

    def _import(
        self, item: AwsItem, key: ResourceKey, found_id: str, known: Mapping[str, Any]
    ) -> Import:
        records = {one.urn for one in self.state.of_type(ITEM_TYPE) if one.name == item.key}
        stored = (one.type for one in self.state.resources if one.parent in records)
        return Import(item.key, next(stored, _COMPONENTS.get(item.kind, "")), key, found_id, known)

    def _clear_away(self, item: AwsItem, surplus: Surplus) -> None:
        if surplus.id not in self.surplus:
            self.surplus.add(surplus.id)
            self._desired.groundwork.append(
                Groundwork(item.key, partial(_without_imports, surplus.remove))
            )
            self._note(
                "leftover_removed", f"{surplus.subject} is {surplus.fate} by the apply", item
            )

    def _note(self, code: str, message: str, item: AwsItem) -> None:
        self._desired.problems.append(Problem(code, message, severity="warning").about(item.name))


def find(cloud: Cloud, part: Part, item: AwsItem) -> Sighting | None:
    """Returns the live resource that has this part's name."""
    home = item.spec.home
    return sight(cloud, TYPES[part.type], str(part.cloud_name), home.account_id, home.region)


def _backups_named_by(item: AwsItem, part: Part) -> dict[str, Any]:
    """Returns the backups in the files. No refresh reads them, and a new one would replace it."""
    arguments = getattr(item.spec, "arguments", None)
    given = {s: getattr(arguments, to_snake(s), None) for s in TYPES[part.type].restored_from}
    return {source: name for source, name in given.items() if isinstance(name, str)}


def _without_imports(do: Callable[[], object]) -> list[Import]:
    do()
    return []


def _takes_a_name(part: Part, item: AwsItem, held: Resource | None) -> bool:
    """Returns whether the part is created, or replaced under another name or in another region."""
    if part.cloud_name is None or held is None:
        return part.cloud_name is not None
    of = TYPES[part.type]
    has_moved = not of.has_global_name and held.input("region") != item.spec.home.region
    return has_moved or str(held.input(of.named_by)) != part.cloud_name
