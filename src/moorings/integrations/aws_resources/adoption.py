"""Matches one account's declared resources with an old state, by qontract-reconcile's addresses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from pydantic.alias_generators import to_camel

from moorings.context import Context
from moorings.contract.adoption import Match, Matches, adopt_command
from moorings.contract.names import unit_in
from moorings.contract.old_state import OldResource, OldState, secret_among
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.applied import arn_parts, made_for
from moorings.integrations.aws_resources.declare import Declared
from moorings.integrations.aws_resources.desire import cloud_of, desire, keys_to_retire
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import KINDS, TYPES
from moorings.integrations.aws_resources.ownership import find
from moorings.integrations.aws_resources.parts import Part
from moorings.integrations.aws_resources.selection import select
from moorings.integrations.aws_resources.spec import Home
from moorings.problems import Origin, Problem, explained, noted_in
from moorings.support.concurrency import Once

_GONE = "it is gone from the cloud"
_KINDS_OF_ERV2 = frozenset({"aws-iam-role", "cloudwatch", "elasticache", "kms", "msk", "rds"})
"""Those on which qontract-reconcile reads `managed_by_erv2`."""


class Matcher:
    def __init__(
        self, context: Context, declared: Declared, state: StackState, old: OldState
    ) -> None:
        self._context = context
        self._declared = declared
        self._state = state
        self._old = old
        self._account = unit_in(state.name)
        desired = desire(context, self._account, declared, state, is_adopting=True)
        self._result = Matches(desired)
        self._keys_of: Once[str, dict[str, bool]] = Once(
            lambda user: cloud_of(context, self._account, state).access_keys(user)
        )

    def matches(self) -> Matches:
        result, desired = self._result, self._result.desired
        desired.problems += self._other_account()
        if desired.is_stopped:
            return result
        items = [item for item in desired.items if isinstance(item, AwsItem)]
        for item in (item for item in items if item.key not in desired.frozen):
            with noted_in(desired.problems), explained(item=item.name):
                result.found += filter(None, map(partial(self._match, item), item.spec.parts()))
        desired.problems += self._never_handed_over()
        desired.items = [self._as_terraform_left_it(item) for item in items]
        return result

    def _other_account(self) -> Iterator[Problem]:
        """Refuses another account's state, which may have the same identifiers."""
        account = self._context.inventory.account(self._account)
        owners = {arn_parts(old)[4] for old in self._old.resources} - {"", "aws"}
        if account and (others := owners - {account.uid}):
            yield Problem(
                "wrong_account",
                f"this state is of AWS account {min(others)}, and {account.name} is {account.uid}",
                "Give the state of this account.",
                Origin(self._old.label),
            )

    def _never_handed_over(self) -> Iterator[Problem]:
        """Warns of entries that qontract-reconcile built in spite of `managed_by_erv2`."""
        for one in self._context.inventory.derived(select).listings:
            is_flagged = one.account == self._account and one.heading.managed_by_erv2
            is_unread = is_flagged and one.kind in KINDS.keys() - _KINDS_OF_ERV2
            if is_unread and (old := made_for(one.heading.place, self._old)):
                self._result.reasons[old] = "its entry has `managed_by_erv2: true`"
                yield Problem(
                    "left_unmanaged",
                    f"qontract-reconcile built {one.item_name}, since it ignores `managed_by_erv2` "
                    f"on {one.kind}: its resources and Secret stay, and nothing manages them",
                    "To have Moorings manage it, remove this line and run `adopt` again.",
                    one.heading.at("managed_by_erv2"),
                    "warning",
                ).about(one.item_name)

    def _match(self, item: AwsItem, part: Part) -> Match | None:
        addressed = list(filter(None, map(self._old.at, item.addresses_of(part.key))))
        if not (sources := item.spec.old_resources(part, addressed, self._old)):
            return None
        old, how = sources[0], TYPES[part.type].importing
        is_held = part.key in self._state.cloud
        if part.type == iam.ACCESS_KEY and not (is_held or old.id in self._keys(old)):
            self._result.reasons[old] = _GONE
            return None
        secret = how.secret and self._secret(item, part, old)
        if not is_held:
            found = self._obstacles(item, part, old, bool(secret))
            self._result.desired.problems += (problem.about(item.name) for problem in found)
        return Match(
            part.key,
            import_id(part, item.spec.home, old.attributes),
            sources,
            _values(old, how.carried),
            {to_camel(how.secret): secret} if secret else {},
            ("region", *map(to_camel, how.as_declared)),
            is_login=bool(how.secret),
            holds_data=TYPES[part.type].is_store,
            is_seen=partial(self._exists, item, part),
        )

    def _exists(self, item: AwsItem, part: Part) -> bool:
        """An access key gets a match only if it is listed."""
        if part.type == iam.ACCESS_KEY or not part.cloud_name:
            return part.type == iam.ACCESS_KEY
        with explained(at=self._declared.origin_of(item), item=item.name):
            found = find(cloud_of(self._context, self._account, self._state), part, item)
        return bool(found and not found.phase)

    def _keys(self, key: OldResource) -> dict[str, bool]:
        """Returns whether each access key of this key's user is active."""
        return self._keys_of(key.text("user"))

    def _output(self, item: AwsItem, key: str) -> str:
        return self._old.output(f"{item.name}__{key}")

    def _secret(self, item: AwsItem, part: Part, old: OldResource) -> str:
        how = TYPES[part.type].importing
        own, published = old.text(how.secret), self._output(item, how.output)
        if part.type == iam.ACCESS_KEY:
            held = self._state.cloud.get(part.key)
            # The stack holds a newer key that is active, so the old secret is not needed.
            if held and held.id != old.id and self._keys(old).get(held.id):
                return ""
            is_its = self._output(item, "aws_access_key_id") == old.id
            return secret_among(own, published if is_its else "")
        # A replica publishes its source's password, and has none of its own.
        if item.spec.login and item.spec.login.owner != item.spec.identifier:
            return ""
        secret = secret_among(published, own)
        # An apply that fails half-way stores the new output, and may never reach the resource.
        if own and own != secret and part.key not in self._state.cloud:
            message = f"{old.address} has another {how.secret} than the state's output"
            remedy = "Only one of them works. Let the old tool finish a run without errors."
            problem = Problem("secrets_differ", message, remedy, self._declared.origin_of(item))
            self._result.desired.problems.append(problem.about(item.name))
        return secret

    def _obstacles(
        self, item: AwsItem, part: Part, old: OldResource, has_secret: bool
    ) -> Iterator[Problem]:
        what, origin = f"{item.NOUNS[part.type]} {part.name}", self._declared.origin_of(item)
        region = arn_parts(old)[3] or old.text("region")
        is_placed = TYPES[part.type].is_regional and TYPES[part.type].importing.checks_region
        if is_placed and region not in ("", item.spec.home.region):
            yield Problem(
                "wrong_region",
                f"{what} is in {region}, but its entry means {item.spec.home.region}",
                f"Set `region: {region}`.",
                origin,
            )
        if part.type == iam.ACCESS_KEY and not (self._keys(old)[old.id] or self._is_retired(old)):
            yield Problem(
                "key_inactive",
                f"{what} ({old.id}) is inactive, and the first apply would publish it",
                f"List {old.id} in the account's `deleteKeys` to have a new key made, or "
                "activate it.",
                origin,
            )
        if not has_secret and (way_on := self._way_on_without_secret(item, part, old)):
            yield Problem(
                "secret_unknown",
                f"the old state has {what}, but not its {TYPES[part.type].importing.secret}",
                f"Take a version of the state that has it. {way_on} To have a new one made, run "
                f"`{adopt_command(self._account, item.name)}`.",
                origin,
            )

    def _way_on_without_secret(self, item: AwsItem, part: Part, old: OldResource) -> str:
        """Returns more of the remedy for a missing secret, or nothing if that is no obstacle."""
        if part.type == iam.ACCESS_KEY and not self._is_retired(old):
            return f"Or list {old.id} in the account's `deleteKeys`, to have a new key made."
        return item.spec.why_secret_is_needed(old)

    def _is_retired(self, key: OldResource) -> bool:
        inventory = self._context.inventory
        return key.id in keys_to_retire(inventory, inventory.account(self._account))

    def _as_terraform_left_it(self, item: AwsItem) -> AwsItem:
        spec = item.spec.inherited(self._old, self._state)
        return item.with_spec(spec.as_adopted(self._state, partial(self._output, item)))


def import_id(part: Part, home: Home, attributes: Mapping[str, Any]) -> str:
    domain = "amazonaws.com.cn" if home.partition == "aws-cn" else "amazonaws.com"
    place = {"region": home.region, "account_id": home.account_id, "domain": domain}
    # A lookup that gives nothing but an id gives the whole import id.
    form = "{id}" if attributes.keys() == {"id"} else TYPES[part.type].importing.id
    bare = form.format_map(defaultdict(str, attributes, **place))
    return f"{bare}@{home.region}" if TYPES[part.type].is_regional else bare


def _values(old: OldResource, names: tuple[str, ...]) -> dict[str, Any]:
    values = {to_camel(name): old.attributes.get(name) for name in names}
    return {name: value for name, value in values.items() if value not in (None, "", [])}
