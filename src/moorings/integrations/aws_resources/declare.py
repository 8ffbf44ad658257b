"""Turns one account's entries into items, offline. It reports every fault, not only the first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from moorings.context import Context
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import NOT_SUPPORTED, OWNER, OWNER_VERSION, tag_checks
from moorings.integrations.aws_resources.collisions import collisions
from moorings.integrations.aws_resources.entry import Entry, Siblings
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import KINDS, TYPES
from moorings.integrations.aws_resources.misreadings import KEPT, Applied
from moorings.integrations.aws_resources.namespaces import Common, Exclusions, Provisioner
from moorings.integrations.aws_resources.selection import Listing, Selection
from moorings.integrations.aws_resources.spec import Spec
from moorings.inventory import Inventory
from moorings.inventory.identity import Identity, Login
from moorings.inventory.other_systems import BUILT_ELSEWHERE
from moorings.inventory.parser import texts_in
from moorings.problems import Failure, Origin, Problem, errors_in, explained, noted_in
from moorings.publish.target import SecretPlace, SecretTarget
from moorings.support.words import did_you_mean


@dataclass
class Declared:
    items: list[AwsItem] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    """By item key."""
    released: set[tuple[str, str]] = field(default_factory=set)
    """Kind and identifier of the `managed_by_erv2` entries."""
    spared: set[SecretPlace] = field(default_factory=set)
    """The Secrets of such entries, in any account."""
    unmanaged: list[Listing] = field(default_factory=list)
    refused_if_new: list[tuple[ResourceKey, Problem]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unbuilt: list[Listing] = field(default_factory=list)
    """The entries that are too faulty to give an item."""
    mentioned: dict[str, set[str]] = field(default_factory=dict)
    """By name, the texts in those entries, and in those whose heading is faulty."""

    def origin_of(self, item: AwsItem) -> Origin:
        return self.origins.get(item.key, Origin(item.file))


def declare(
    inventory: Inventory,
    selection: Selection,
    account: str,
    unmanaged_kinds: Collection[str] = (),
    applied: Applied | None = None,
) -> Declared:
    declared, siblings = Declared(problems=list(selection.problems.get(account, ()))), Siblings()
    declared.released = selection.released.get(account, set())
    declared.spared = {one.secret for one in selection.listings if one.is_built_elsewhere}
    entries = []
    for listing in (listing for listing in selection.listings if listing.account == account):
        if listing.is_built_elsewhere or listing.kind in unmanaged_kinds:
            if not listing.heading.managed_by_erv2:
                declared.unmanaged.append(listing)
                if listing.kind in BUILT_ELSEWHERE:
                    declared.problems.append(_built_elsewhere(listing))
            siblings.set_aside.add((listing.kind, listing.heading.identifier))
            continue
        try:
            entries.append((listing, _entry(listing, inventory, siblings, applied or Applied())))
        except Failure as failure:
            declared.problems += failure.about(listing.item_name).problems
            # Otherwise each entry that refers to it would be reported too.
            siblings.set_aside.add((listing.kind, listing.heading.identifier))
    siblings.managed += [entry for _, entry in entries]

    found: list[tuple[AwsItem, Origin]] = []
    for listing, entry in entries:
        origin = entry.common.at("identifier")
        with noted_in(declared.problems), explained(item=listing.item_name):
            found += [(item, origin) for item in _items(entry, listing.secret)]
        if listing.secret in declared.spared:
            message = f"Secret {listing.secret} is another system's, and stays as it is"
            remedy = "Give this entry its own `output_resource_name`."
            entry.warn(entry.common.at("output_resource_name"), message, remedy, "duplicate_secret")
        declared.problems += (warning.about(listing.item_name) for warning in entry.warnings)
        declared.refused_if_new += (
            (key, problem.about(listing.item_name)) for key, problem in entry.refused_if_new
        )
    found = list(_shared_once(found))
    declared.items = [item for item, _ in found]
    declared.origins = {item.key: origin for item, origin in found}
    built = {item.name for item in declared.items}
    faulty = {name for error in errors_in(declared.problems) for name in error.items} - built
    own = (listing for listing in selection.listings if listing.account == account)
    declared.unbuilt = [listing for listing in own if listing.item_name in faulty]
    unbuilt = ((listing.item_name, listing.heading.place) for listing in declared.unbuilt)
    for name, node in (*unbuilt, *selection.unlisted):
        declared.mentioned.setdefault(name, set()).update(texts_in(node))
    declared.problems += collisions(found)
    declared.problems += _shared_secrets(selection.listings, account)
    return declared


def declare_for_run(
    context: Context, selection: Selection, account: str, applied: Applied
) -> Declared:
    """Heeds the settings too, and adds the faults that stop every account."""
    unmanaged = context.settings.unmanaged_kinds
    declared = declare(context.inventory, selection, account, unmanaged, applied)
    declared.problems += selection.problems.get(None, ())
    return declared


def _built_elsewhere(listing: Listing) -> Problem:
    return Problem(
        "built_elsewhere",
        f"{listing.heading.identifier} is left alone, with its Secret: {listing.kind} entries are "
        "built by another system, External Resources v2",
        "Set `managed_by_erv2: true` on the entry, which that system needs.",
        listing.heading.at("provider"),
        "warning",
    ).about(listing.item_name)


def _entry(listing: Listing, inventory: Inventory, siblings: Siblings, applied: Applied) -> Entry:
    heading, kind = listing.heading, listing.kind
    settings = inventory.only(Exclusions)
    for exclusion in settings.terraform_resources_provider_exclusions if settings else ():
        is_listed = listing.account_file in exclusion.exclude_provisioners
        if exclusion.provider == kind and (exclusion.exclude_all_provisioners or is_listed):
            raise Failure.of(
                "provider_excluded",
                f"{exclusion.at()} excludes {kind} entries for account {listing.account}",
                "Set `managed_by_erv2: true` on the entry, or lift the exclusion.",
                heading.at("provider"),
            )
    if kind not in KINDS:
        raise Failure.of(
            NOT_SUPPORTED,
            f"the kind `{kind}` is not supported yet",
            did_you_mean(kind, [*KINDS, *BUILT_ELSEWHERE], 0.85)
            + "To run the account without it, list it in the setting `unmanaged_kinds`.",
            heading.at("provider"),
        )
    account = inventory.get(listing.account_file, Provisioner)
    common = inventory.read(heading.place, Common)
    return Entry(common, listing.namespace, account, inventory, siblings, applied)


def _items(entry: Entry, place: SecretPlace) -> Iterator[AwsItem]:
    kind, common = KINDS[entry.kind], entry.common
    spec = kind.spec_of(entry, entry.values(kind.values))
    spec = spec.but(overruled=dict(entry.overruled) or None)
    entry.refuse(tag_checks.objections(entry, spec))
    entry.refused_if_new += ((_main_part(spec), problem) for problem in entry.unknown_fields)
    target = SecretTarget(
        cluster=place.cluster,
        namespace=place.namespace,
        name=place.name,
        annotations=common.annotations,
        as_admin=entry.namespace.cluster_admin,
        template=(common.output_format.data or None) if common.output_format else None,
        owner=OWNER,
        owner_version=OWNER_VERSION,
        vault_only=entry.namespace.vault_only,
    )
    if target.vault_only:
        for key in (key for key in ("output_format", "annotations") if getattr(common, key)):
            message = f"`{key}` has no effect, since Vault gets the outputs as they are"
            entry.warn(common.at(key), message, "Remove it, or the namespace's `vaultOnly`.")
        target = target.bare()
    origin = common.at("output_format" if target.template else "output_resource_name")
    if problems := target.check(spec.output_keys(), origin):
        raise Failure(*problems)
    if target.template:
        target = target.model_copy(update={"template": _templates(entry, spec, target.template)})
    identity, file = Identity(login=Login.of(entry.account)), origin.file
    yield AwsItem(name=spec.item_name, file=file, identity=identity, spec=spec, target=target)
    for shared in entry.shared:
        yield AwsItem(name=shared.item_name, file=file, identity=identity, spec=shared)


def _main_part(spec: Spec) -> ResourceKey:
    """Returns the resource whose absence makes an entry new."""
    keys = [part.key for part in spec.parts()]
    return next((key for key in keys if TYPES[key.type].loss), keys[0])


def _templates(entry: Entry, spec: Spec, written: Mapping[str, str]) -> dict[str, str]:
    place = entry.common.place
    used = {key: entry.applied.template(spec, place, key, text) for key, text in written.items()}
    for key in (key for key in written if used[key] != written[key]):
        message = (
            f"the key `{key}` of the Secret of {entry.identifier} keeps the bytes that "
            "qontract-reconcile gave it, by rendering the template with JSON's escapes in it"
        )
        remedy = "To have it as it is written, edit the template, if only by adding `{# plain #}`."
        entry.warn(entry.common.at("output_format"), message, remedy, KEPT)
    return used


def _shared_once(found: Sequence[tuple[AwsItem, Origin]]) -> Iterator[tuple[AwsItem, Origin]]:
    shared = []
    for item, origin in found:
        if item.publishes or item.spec not in shared:
            yield item, origin
        if not item.publishes:
            shared.append(item.spec)


def _shared_secrets(listings: Sequence[Listing], account: str) -> Iterator[Problem]:
    """Yields the Secrets that two entries of any accounts claim, if this stack builds either."""
    by_place: dict[SecretPlace, list[Listing]] = defaultdict(list)
    for listing in listings:
        if not listing.is_built_elsewhere:
            by_place[listing.secret].append(listing)
    for place, (first, *others) in by_place.items():
        for other in others:
            if any(one.account == account and one.kind in KINDS for one in (first, other)):
                yield Problem(
                    "duplicate_secret",
                    f"the entry at {first.heading.at()} gives the Secret {place} too",
                    "Give each its own `output_resource_name`.",
                    other.heading.at("output_resource_name"),
                ).about(first.item_name, other.item_name)
