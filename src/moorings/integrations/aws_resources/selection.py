"""Finds the namespaces' AWS entries, and files each fault under the accounts that it concerns."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from moorings.integrations.aws_resources.namespaces import AwsBlock, Heading, Placement
from moorings.integrations.namespaces import Block, Namespace
from moorings.inventory import Inventory
from moorings.inventory.base import Ref
from moorings.inventory.inventory import Document
from moorings.inventory.models import ACCOUNT, NAMESPACE, Account
from moorings.inventory.other_systems import BUILT_ELSEWHERE
from moorings.inventory.parser import Node, is_true
from moorings.problems import UNNAMED, Failure, Problem
from moorings.publish.target import SecretPlace


@dataclass(frozen=True)
class Listing:
    """An entry of which only the heading has been read."""

    heading: Heading
    account: str
    account_file: Ref
    namespace: Placement
    secret: SecretPlace

    @property
    def kind(self) -> str:
        return self.heading.provider

    @property
    def is_built_elsewhere(self) -> bool:
        return self.heading.managed_by_erv2 or self.kind in BUILT_ELSEWHERE

    @property
    def item_name(self) -> str:
        return f"{self.heading.identifier}-{self.kind}"


@dataclass
class Selection:
    listings: list[Listing] = field(default_factory=list)
    problems: dict[str | None, list[Problem]] = field(default_factory=lambda: defaultdict(list))
    """By account. Those under None have no known account, and so concern every account."""
    released: dict[str | None, set[tuple[str, str]]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """By account, the kind and identifier of each `managed_by_erv2` entry."""
    unlisted: list[tuple[str, Node]] = field(default_factory=list)
    """The entries whose heading is faulty, by the names of their items."""

    def blame(self, accounts: Collection[str | None], failure: Failure) -> None:
        for account in accounts:
            self.problems[account] += failure.problems


def select(inventory: Inventory) -> Selection:
    selection = Selection()
    for document in inventory.of_kind(NAMESPACE):
        try:
            namespace = inventory.get(Ref(document.identity), Namespace)
        except Failure as failure:
            # A file that cannot be parsed may hold anything.
            pinned = failure.about(UNNAMED) if document.node else failure
            selection.blame(_accounts_in(document, inventory), pinned)
            continue
        for block in namespace.external_resources:
            # Skipped namespaces count too, or their handed-over entries would be deleted.
            selection.released[_account_named_by(block.place, inventory)] |= _released_in(block)
            if namespace.managed_external_resources and not namespace.delete:
                _take_block(block, Ref(document.identity), inventory, selection)
    return selection


def _released_in(block: Block) -> set[tuple[str, str]]:
    entries = block.place.get("resources")
    return {
        (str(entry.get("provider")), str(entry.get("identifier")))
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, Node) and is_true(entry, "managed_by_erv2")
    }


def _take_block(block: Block, file: Ref, inventory: Inventory, selection: Selection) -> None:
    account = _account_named_by(block.place, inventory)
    try:
        if block.provider != "aws":
            if account:
                # If a misspelt provider were ignored, all of its entries would be deleted.
                message = f"provider `{block.provider}` cannot use the AWS account {account}"
                remedy = "Write `provider: aws`."
                raise Failure.of("unknown_provider", message, remedy, block.at("provider"))
            return
        aws = inventory.read(block.place, AwsBlock)
        account = account or inventory.get(aws.provisioner, Account).name
        namespace = inventory.get(file, Placement)
        cluster = namespace.cluster_name(inventory)
    except Failure as failure:
        selection.blame([account], failure.about(UNNAMED))
        return
    for listed in aws.resources:
        try:
            heading = inventory.read(listed.place, Heading)
        except Failure as failure:
            words = [listed.place.get(key) for key in ("identifier", "provider")]
            is_named = all(word and isinstance(word, str) for word in words)
            name = "-".join(map(str, words))
            selection.blame([account], failure.about(name if is_named else UNNAMED))
            selection.unlisted.append((name, listed.place))
            continue
        secret = SecretPlace(cluster, namespace.name, heading.secret_name)
        selection.listings.append(Listing(heading, account, aws.provisioner, namespace, secret))


def _account_named_by(block: object, inventory: Inventory) -> str | None:
    provisioner = block.get("provisioner") if isinstance(block, Node) else None
    identity = provisioner.get("$ref") if isinstance(provisioner, Node) else None
    document = inventory.documents.get(str(identity))
    return document.name if document and document.kind == ACCOUNT else None


def _accounts_in(document: Document, inventory: Inventory) -> set[str | None]:
    blocks = document.node.get("externalResources") if document.node else None
    if not isinstance(blocks, list):
        return {None}
    return {_account_named_by(block, inventory) for block in blocks} or {None}
