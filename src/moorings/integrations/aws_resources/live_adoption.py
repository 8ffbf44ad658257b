"""Matches the entries that a person has named with the live resources of the same names."""

from collections.abc import Iterator
from functools import partial

from pydantic.alias_generators import to_camel, to_snake

from moorings.context import Context
from moorings.contract.adoption import Match, Matches
from moorings.contract.keys import ResourceKey
from moorings.contract.names import unit_in
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.adoption import import_id
from moorings.integrations.aws_resources.belongings import Attributes, Belongings
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.declare import Declared
from moorings.integrations.aws_resources.desire import cloud_of, desire
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.leftovers import unheld
from moorings.integrations.aws_resources.ownership import find
from moorings.integrations.aws_resources.parts import Part
from moorings.problems import Failure, errors_in, explained, noted_in

_MOST_KEYS = 2


def live_matches(context: Context, declared: Declared, state: StackState) -> Matches:
    account = unit_in(state.name)
    result = Matches(desired := desire(context, account, declared, state, is_adopting=True))
    faulty = {name for error in errors_in(desired.problems) for name in error.items}
    sound = [i for i in desired.items if i.name not in faulty and i.key not in desired.frozen]
    named = [item for item in sound if item.name in context.settings.item]
    shared = [i for i in sound if i.is_shared_part and any(n.depends_on(i) for n in named)]
    for item in () if desired.is_stopped else (*named, *shared):
        assert isinstance(item, AwsItem)
        with noted_in(desired.problems), explained(at=declared.origin_of(item), item=item.name):
            live = LiveItem(cloud_of(context, account, state), state, item)
            matches = [*live.matches()]
            result.resets[item.name] = [*live.resets({match.key for match in matches})]
            result.found += matches
            if (login := item.spec.login) and any(match.key == login.key for match in matches):
                marked = item.with_spec(item.spec.with_secret_unknown())
                desired.items[desired.items.index(item)] = marked
                if recorded := state.items.get(item.key):
                    assert isinstance(recorded, AwsItem)
                    result.records.append(recorded.with_spec(recorded.spec.with_secret_unknown()))
    return result


class LiveItem:
    def __init__(self, cloud: Cloud, state: StackState, item: AwsItem) -> None:
        self._cloud, self._state, self._item, self._spec = cloud, state, item, item.spec
        named = (part for part in item.spec.parts() if part.cloud_name)
        sightings = {part.key: found for part in named if (found := find(cloud, part, item))}
        for found in sightings.values():
            found.require_usable()
        self._ids = {key: found.id for key, found in sightings.items()}
        self._candidates: dict[ResourceKey, Candidate] = {}
        for key in (key for key in item.parts if key not in {*self._ids, *state.cloud}):
            if candidate := self._only_candidate(key):
                self._candidates[key], self._ids[key] = candidate, candidate.id

    def _only_candidate(self, key: ResourceKey) -> Candidate | None:
        if TYPES[key.type].importing.needs_old_state:
            return None
        ids = {**self._state.ids, **self._ids}
        listed = unheld(self._spec.candidates(key, self._cloud, ids) or (), key.type, ids)
        free = sorted({one.id for one in listed})
        if len(free) > 1:
            raise Failure.of(
                "ambiguous_resource",
                f"{self._item.NOUNS[key.type]} {key.name} could be any of {', '.join(free)}",
                "Delete those that are not in use, or adopt from a Terraform state.",
            )
        return next(iter(listed), None)

    def matches(self) -> Iterator[Match]:
        """Yields what the stack lacks. The import leaves out a setting that was never made."""
        for part in self._spec.parts():
            if part.key not in self._state.cloud and (attributes := self._attributes(part)):
                of = TYPES[part.type]
                # A refresh corrects those that the provider can read.
                unread = ("region", *of.importing.carried, *of.importing.as_declared)
                yield Match(
                    part.key,
                    import_id(part, self._spec.home, attributes),
                    as_declared=tuple(map(to_camel, unread)),
                    holds_data=of.is_store,
                    is_seen=partial(self._ids.__contains__, part.key),
                )

    def resets(self, arriving: set[ResourceKey]) -> Iterator[str]:
        """Yields, in words, each published secret that AWS does not tell."""
        spec, name = self._spec, self._spec.identifier
        if (login := spec.login) and login.key in arriving and login.owner == name:
            what = f"{self._item.NOUNS[login.key.type]} {name}"
            if any(
                key in spec.outputs()
                for key in ("db.password", "db.auth_token", "master_user_password")
            ):
                yield (
                    f"{what} gets a new {login.noun}, which goes into the Secret; whoever has the "
                    "present one from elsewhere needs the new one"
                )
        for name in sorted(key.name for key in arriving if key.type == iam.USER):
            if ResourceKey(iam.ACCESS_KEY, name) in self._state.cloud:
                continue
            keys = self._cloud.access_keys(name)
            if len(keys) >= _MOST_KEYS:
                spare = min(keys, key=keys.__getitem__)
                raise Failure.of(
                    "too_many_keys",
                    f"user {name} needs a new access key, since AWS tells no key's secret, "
                    "but has IAM's limit of two",
                    f"Delete one that is no longer used, as with `aws iam delete-access-key "
                    f"--user-name {name} --access-key-id {spare}`, and adopt again.",
                )
            staying = (
                f"; {key} stays active until you list it in the account's `deleteKeys`"
                for key, is_active in keys.items()
                if is_active
            )
            yield f"user {name} gets a new access key, which goes into the Secret{''.join(staying)}"

    def _attributes(self, part: Part) -> Attributes | None:
        if part.cloud_name:
            names = dict.fromkeys(("name", to_snake(TYPES[part.type].named_by)), part.cloud_name)
            return {"id": self._ids[part.key], **names} if part.key in self._ids else None
        if candidate := self._candidates.get(part.key):
            return {"id": candidate.id, **candidate.attributes}
        lookup = Belongings(self._cloud, self._item, self._ids).lookups.get(part.type)
        return lookup(part) if lookup else None
