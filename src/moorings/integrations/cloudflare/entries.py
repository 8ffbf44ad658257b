"""Turns the Cloudflare entries of namespaces into items, by account. Works offline."""

from collections.abc import Iterator

from moorings.integrations.cloudflare import RESOURCES, models, old_name, specs
from moorings.integrations.cloudflare.declared import Declaration, Declared, account_named_by
from moorings.integrations.cloudflare.item import CloudflareItem, specs_of
from moorings.integrations.cloudflare.records import read_records
from moorings.integrations.cloudflare.validation import ALL_FOR_EACH_NAME, ONE_FOR_EACH_NAME
from moorings.integrations.cloudflare.zones import (
    add_zone,
    bare_spec,
    repeats,
    rival_claims,
    zone_claims,
    zone_spec,
)
from moorings.integrations.namespaces import Namespace
from moorings.inventory import Inventory
from moorings.inventory.base import Ref
from moorings.inventory.models import NAMESPACE
from moorings.inventory.parser import Node, nodes_in
from moorings.problems import UNNAMED, Failure, Origin, Problem, noted_in
from moorings.publish.target import SecretPlace, SecretTarget
from moorings.support.concurrency import attempt
from moorings.support.words import did_you_mean

_PROVIDER = "cloudflare"
_OWNER, _OWNER_VERSION = old_name(RESOURCES).replace("-", "_"), "0.1.0"
_KINDS = (
    "zone",
    "worker_script",
    "logpush_ownership_challenge",
    "logpush_job",
    "logpull_retention",
)


def declare_entries(inventory: Inventory) -> Declaration:
    reader = _Reader(inventory)
    for document in inventory.of_kind(NAMESPACE):
        # A file that cannot be parsed may hold any account's entries.
        reader.declaration.doubts += (problem.about(UNNAMED) for problem in document.problems)
        if document.node is not None:
            reader.take_namespace(Ref(document.identity), document.node)
    for declared in reader.declaration.stacks.values():
        declared.problems += _unknown_scripts(declared)
    return reader.declaration


def account_item(account: models.Account) -> CloudflareItem:
    spec = specs.AccountSpec(
        name=account.name,
        enforce_twofactor=bool(account.enforce_twofactor),
        omitted=frozenset(["enforce_twofactor"] if account.enforce_twofactor is None else []),
    )
    return CloudflareItem(name=f"account {account.name}", file=account.at().file, spec=spec)


class _Reader:
    def __init__(self, inventory: Inventory) -> None:
        self.declaration = Declaration()
        self._inventory = inventory
        self._claims = zone_claims(inventory)
        self._taken: dict[tuple[str, ...], Origin] = {}
        self._secrets: dict[SecretPlace, tuple[str, Origin]] = {}

    def take_namespace(self, file: Ref, node: Node) -> None:
        blocks = nodes_in(node.get("externalResources"))
        named = [(b, account_named_by(b.get("provisioner"), self._inventory)) for b in blocks]
        ours = [(b, account) for b, account in named if account or b.get("provider") == _PROVIDER]
        # If no block can be read, a fault in the file may hide any account's entries.
        suspects = [account for _, account in ours] if blocks else [None]
        with self.declaration.blaming(*suspects, item=UNNAMED):
            namespace = self._inventory.get(file, Namespace)
            if namespace.managed_external_resources and not namespace.delete:
                for block, account in ours:
                    with self.declaration.blaming(account, item=UNNAMED):
                        self._take_block(block, file)

    def _take_block(self, node: Node, file: Ref) -> None:
        if node.get("provider") != _PROVIDER:
            message = f"provider `{node.get('provider')}` cannot use a Cloudflare account"
            remedy = f"Write `provider: {_PROVIDER}`."
            raise Failure.of("unknown_provider", message, remedy, node.origin("provider"))
        block = self._inventory.read(models.emptied(node, "resources"), models.Block)
        account = self._inventory.get(block.provisioner, models.Account)
        declared = self.declaration.stacks[account.name]
        if not declared.sources:
            declared.add(account_item(account), account.at("name"))
        declared.sources.add(file.identity)
        for entry in models.members_of(node, "resources"):
            if isinstance(entry, Problem):
                declared.problems.append(entry.about(UNNAMED))
                continue
            with self.declaration.blaming(account.name, item=_item_name(entry) or UNNAMED):
                self._take_entry(entry, account.name, file)

    def _take_entry(self, node: Node, account: str, file: Ref) -> None:
        heading = self._inventory.read(node, models.Heading)
        declared = self.declaration.stacks[account]
        kind, origin = heading.provider, heading.at("identifier")
        if kind not in _KINDS:
            remedy = did_you_mean(kind, _KINDS) + f"Choose from: {', '.join(_KINDS)}."
            message = f"Cloudflare has no kind `{kind}`"
            raise Failure.of("unknown_kind", message, remedy, heading.at("provider"))
        self.declaration.census[_PROVIDER, account, kind] += 1
        self._take_once(origin, account, kind, "with the identifier", heading.identifier)
        if kind == "zone":
            self._take_zone(node, account, file)
            return
        spec = self._spec(kind, node)
        if isinstance(spec, specs.RetentionSpec):
            self._take_once(origin, account, kind, "for the zone", spec.place)
        name = str(_item_name(node))
        declared.add(CloudflareItem(name=name, file=origin.file, spec=spec), origin)

    def _take_zone(self, node: Node, account: str, file: Ref) -> None:
        """Reads a zone in layers, so that a fault in its settings does not hide its records."""
        declared, read = self.declaration.stacks[account], self._inventory.read
        heading = models.emptied(node, *models.RECORD_LISTS)
        if isinstance(entry := attempt(read, heading, models.ZoneEntry), Failure):
            if isinstance(bare := attempt(read, heading, models.Zone), Failure):
                if domain := models.domain_in(node):
                    read_records(self._inventory, node, domain, declared)
                raise entry
            zone, problems, target = bare_spec(bare), [*entry.problems], None
        else:
            (zone, problems), target = zone_spec(entry), None
            with noted_in(problems):
                target = self._target(entry, account, file)
        declared.problems += (problem.about(zone.domain) for problem in problems)
        declared.problems += rival_claims(self._claims, account, zone.domain)
        add_zone(declared, self._inventory, node, zone, target)

    def _take_once(self, origin: Origin, account: str, *what: str) -> None:
        if (first := self._taken.setdefault((account, *what), origin)) is not origin:
            message = f"account {account} has a {' '.join(what)} at {first} too"
            problem = Problem("duplicate_identifier", message, "Keep one, or change it.", origin)
            # It may have had another identifier so far.
            raise Failure(problem.about(UNNAMED))

    def _spec(self, kind: str, node: Node) -> specs.AnySpec:
        read = self._inventory.read
        if kind == "worker_script":
            return _script(read(node, models.Script))
        if kind == "logpush_job":
            return _job(read(node, models.Job))
        if kind == "logpull_retention":
            kept = read(node, models.Retention)
            return specs.RetentionSpec(
                identifier=kept.identifier, domain=kept.zone, enabled=kept.enabled
            )
        challenge = read(node, models.Challenge)
        return specs.ChallengeSpec(
            identifier=challenge.identifier,
            domain=challenge.zone,
            destination=specs.Unstored.of(challenge.destination_conf),
        )

    def _target(self, entry: models.ZoneEntry, account: str, file: Ref) -> SecretTarget | None:
        if not entry.certificates:
            return None
        namespace = self._inventory.get(file, models.Placement)
        target = SecretTarget(
            cluster=namespace.cluster_name(self._inventory),
            namespace=namespace.name,
            name=entry.output_resource_name or f"{entry.identifier}-zone",
            annotations=entry.annotations,
            as_admin=namespace.cluster_admin,
            template=(entry.output_format.data or None) if entry.output_format else None,
            owner=_OWNER,
            owner_version=_OWNER_VERSION,
            vault_only=namespace.vault_only,
        )
        origin = entry.at("output_resource_name")
        if problems := target.check([ONE_FOR_EACH_NAME, ALL_FOR_EACH_NAME], origin):
            raise Failure(*problems)
        rival, first = self._secrets.setdefault(target.place, (account, origin))
        if first is not origin:
            with self.declaration.blaming(account, rival, item=entry.zone):
                message = f"the entry at {first} gives the Secret {target.place} too"
                remedy = "Give each its own `output_resource_name`."
                raise Failure.of("duplicate_secret", message, remedy, origin)
        return target


def _item_name(entry: Node) -> str | None:
    """Returns the name of an entry's item, or None if the entry is too broken to tell."""
    kind, identifier = entry.get("provider"), entry.get("identifier")
    if kind == "zone":
        return models.domain_in(entry)
    return f"{identifier}-{str(kind).replace('_', '-')}" if kind in _KINDS and identifier else None


def _script(script: models.Script) -> specs.ScriptSpec:
    if problems := [*repeats(script.vars, "name")]:
        raise Failure(*problems)
    source = script.content_from_github
    return specs.ScriptSpec(
        name=script.name,
        repo=source.repo.rstrip("/").removesuffix(".git"),
        path=source.path.strip("/"),
        ref=source.ref.lower(),
        variables=dict(sorted((variable.name, variable.text) for variable in script.vars)),
    )


def _job(job: models.Job) -> specs.JobSpec:
    omitted = job.omitted("name", "enabled", "logpull_options", "frequency", "filter")
    return specs.JobSpec(
        omitted=omitted | {"job_kind"} if job.kind is None else omitted,
        identifier=job.identifier,
        domain=job.zone,
        destination=specs.Unstored.of(job.destination_conf),
        challenge=specs.Unstored.of(job.ownership_challenge) if job.ownership_challenge else None,
        dataset=job.dataset,
        name=job.name,
        enabled=job.enabled,
        logpull_options=job.logpull_options,
        frequency=job.frequency,
        filter=job.filter,
        job_kind=job.kind,
    )


def _unknown_scripts(declared: Declared) -> Iterator[Problem]:
    """Warns of routes to undeclared scripts. Others may deploy those, so a preview checks."""
    names = {script.name for script in specs_of(specs.ScriptSpec, declared.items)}
    for zone in specs_of(specs.ZoneSpec, declared.items):
        for route in (route for route in zone.routes if route.script not in names):
            yield Problem(
                "undeclared_script",
                f"route {route.identifier} uses the script {route.script}, which no entry declares",
                did_you_mean(route.script, names) + "It has to exist in the account already.",
                declared.origins[zone.domain],
                "warning",
            ).about(zone.domain)
