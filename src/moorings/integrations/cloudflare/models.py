"""The files and entries that these integrations read. Only fields that we use are listed."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from moorings.integrations import cloudflare as kinds
from moorings.integrations.namespaces import Publication
from moorings.inventory import models
from moorings.inventory.base import Fault, File, Model, Ref, to
from moorings.inventory.models import NAMESPACE
from moorings.inventory.parser import Node
from moorings.inventory.values import Exact, Name, Text, matching
from moorings.problems import Problem

RECORD_LISTS = ("records", "dns_records")

_HOST = re.compile(r"(?=.{1,253}$)(\*|[\w-]{1,63})(\.[\w-]{1,63})*", re.ASCII)


def host_name(text: str) -> str:
    """Returns a DNS name as Cloudflare stores it: ASCII, in lower case, with no final dot."""
    name = text.lower().removesuffix(".")
    try:
        if not name.isascii():
            import idna

            name = ".".join(
                label if label.isascii() else idna.encode(label, uts46=True).decode()
                for label in name.split(".")
            )
    except UnicodeError:
        name = ""
    if not _HOST.fullmatch(name):
        raise Fault(f"`{text[:120]}` is not a DNS name", "Write one such as www.example.com.")
    return name


def domain_in(node: Node | None) -> str | None:
    """Returns the `zone` of an unvalidated mapping, or None if that is not a DNS name."""
    try:
        return host_name(zone) if node and isinstance(zone := node.get("zone"), str) else None
    except Fault:
        return None


def emptied(node: Node, *keys: str) -> Node:
    """Returns the mapping without the members of these lists, which are then read one by one."""
    rest = Node(node.file, node.line, node.path)
    rest.lines = node.lines
    rest.update(node, **{key: [] for key in keys if isinstance(node.get(key), list)})
    return rest


def members_of(node: Node, *keys: str) -> list[Node | Problem]:
    """Returns the mappings in these lists, and an error in place of any other member."""
    return [
        member
        if isinstance(member, Node)
        else Problem(
            "invalid_value",
            f"item {number} of `{key}` is not a mapping",
            "Write `key: value` lines, or remove it.",
            node.origin(key),
        )
        for key in keys
        if isinstance(listed := node.get(key), list)
        for number, member in enumerate(listed, 1)
    ]


def _domain(text: str) -> str:
    name = host_name(text)
    if "." not in name or "*" in name:
        raise Fault(f"`{text}` is not a zone's domain", "Write one such as example.com.")
    return name


def _destination(text: str) -> str:
    # Not `matching`, whose message would repeat a URL that may hold keys.
    if "://" not in text:
        raise Fault("not a destination", "Write a URL such as s3://bucket/logs?region=us-east-1.")
    return text


def _one_line(value: object) -> object:
    if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
        raise Fault(
            "the value holds a line break or another control character",
            "Write it on one line, however long. Each text needs a TXT record of its own.",
        )
    return value


Domain = Annotated[str, AfterValidator(_domain)]
Identifier = Annotated[
    str,
    matching(
        r"[a-z0-9]([a-z0-9-]{0,63}[a-z0-9])?",
        "an identifier",
        "Use up to 65 of a-z, 0-9 and `-`, with no `-` at either end.",
    ),
]
Label = Annotated[str, matching(r"[\w.*-]+", "an identifier", "Use letters, digits and `.*_-`.")]
Email = Annotated[
    str,
    matching(r"[\w.+'%=-]+@[\w-]+(\.[\w-]+)+", "an email address", "Write name@example.com."),
    AfterValidator(str.lower),
]
Destination = Annotated[str, AfterValidator(_destination)]
AccountRef = Annotated[Ref, to(kinds.ACCOUNT)]
Word = Annotated[int, Field(ge=0, le=65535)]


class Fields(Model):
    """A mapping whose keys are spelled with underscores."""

    model_config = ConfigDict(alias_generator=None)

    def omitted(self, *fields: str) -> frozenset[str]:
        """Returns those of these fields that the file leaves out."""
        return frozenset(fields) - self.model_fields_set


class Account(File):
    KIND = kinds.ACCOUNT

    name: Name
    api_credentials: models.SecretField
    terraform_state_account: models.AccountRef | None = None
    enforce_twofactor: bool | None = None
    """If it is absent, the account keeps its live setting."""
    enable_deletion: bool = False
    deletion_approvals: tuple[models.DeletionApproval, ...] = ()
    holds: tuple[models.Hold, ...] = ()
    disable: models.Disabled | None = None


class StateKey(Model):
    integration: Text


class StateKeys(Model):
    integrations: tuple[StateKey, ...] = ()


class Limits(File):
    KIND = models.SETTINGS

    max_records: int = Field(default=500, alias="cloudflareDNSZoneMaxRecords")


class AllowList(File):
    KIND = models.SETTINGS

    domains: tuple[Text, ...] = Field(default=(), alias="cloudflareEmailDomainAllowList")


class AccountRole(File):
    KIND = kinds.ACCOUNT_ROLE

    account: AccountRef
    roles: tuple[Text, ...]


class Role(File, Fields):
    KIND = kinds.ROLE

    cloudflare_access: tuple[Annotated[Ref, to(kinds.ACCOUNT_ROLE)], ...] = ()


class User(File, Fields):
    KIND = kinds.USER

    org_username: Text | None = None
    cloudflare_user: Email | None = None
    roles: tuple[Annotated[Ref, to(kinds.ROLE)], ...] = ()


class GitHubOrg(File):
    KIND = kinds.GITHUB_ORG

    token: models.SecretField | None = None


class RecordData(Fields):
    algorithm: Word | None = None
    key_tag: Word | None = None
    flags: Word | None = None
    protocol: Word | None = None
    digest_type: Word | None = None
    public_key: str | None = None
    digest: str | None = None
    tag: str | None = None
    value: str | None = None


class Record(Fields):
    identifier: Identifier
    name: Text
    type: Literal["A", "AAAA", "CAA", "CNAME", "TXT", "NS", "MX", "DS", "DNSKEY"]
    ttl: int
    value: Annotated[Text, BeforeValidator(_one_line)] | None = None
    proxied: bool = False
    priority: Word | None = None
    data: RecordData | None = None


class Zone(Fields):
    """What a zone file and a namespace's zone have in common."""

    identifier: Identifier
    zone: Domain
    plan: Literal["free", "enterprise"] = "free"
    type: Literal["full", "partial"] = "full"
    records: tuple[Record, ...] = ()
    dns_records: tuple[Record, ...] = ()


class ZoneFile(File, Zone):
    KIND = kinds.ZONE_FILE

    account: AccountRef
    max_records: int | None = None
    delete: bool = False


class Placement(Publication):
    KIND = NAMESPACE

    name: Text


class Block(Model):
    provisioner: AccountRef
    resources: tuple[Model, ...]


class Heading(Fields):
    provider: Text
    identifier: Identifier


class Argo(Fields):
    smart_routing: bool | None = None
    tiered_caching: bool | None = None


class TieredCache(Fields):
    cache_type: Literal["generic", "smart"]


class CacheReserve(Fields):
    enabled: bool | None = None


class Route(Fields):
    identifier: Label
    pattern: Text
    script_name: Text


class Pack(Fields):
    identifier: Label
    type: Literal["advanced"]
    hosts: tuple[Annotated[str, AfterValidator(host_name)], ...]
    validation_method: Literal["txt"]
    validity_days: int
    certificate_authority: Literal["lets_encrypt", "google", "ssl_com"]
    cloudflare_branding: bool = False
    wait_for_active_status: bool = False


class KeyPair(Fields):
    certificate: models.SecretField
    key: models.SecretField


class Certificate(Fields):
    identifier: Label
    type: Literal["legacy_custom", "sni_custom"]
    bundle_method: Literal["ubiquitous", "optimal", "force"] = "ubiquitous"
    geo_restrictions: Literal["us", "eu", "highest_security"] | None = None
    certificate_secret: KeyPair


class OutputFormat(Fields):
    provider: Literal["generic-secret"]
    data: dict[str, Exact] | None = None


class ZoneEntry(Zone):
    settings: dict[str, Any] = Field(default_factory=dict)
    argo: Argo | None = None
    tiered_cache: TieredCache | None = None
    cache_reserve: CacheReserve | None = None
    workers: tuple[Route, ...] = ()
    certificates: tuple[Pack, ...] = ()
    custom_ssl_certificates: tuple[Certificate, ...] = ()
    output_resource_name: Text | None = None
    output_format: OutputFormat | None = None
    annotations: dict[str, Exact] = Field(default_factory=dict)


class Source(Fields):
    repo: Annotated[
        str,
        matching(
            r"https://[\w.:-]+/\w[\w.-]*/(?!\.\.?(/|$))[\w.-]+/?",
            "a repository's URL",
            "Write https://github.com/OWNER/NAME.",
        ),
    ]
    path: Annotated[
        str, matching(r"(?!(.*/)?\.\.(/|$))[^\x00-\x1f]+", "a file's path", "Leave out `..`.")
    ]
    ref: Annotated[
        str, matching(r"[0-9a-fA-F]{40}", "a commit", "Write all 40 digits: a branch can move.")
    ]


class Variable(Fields):
    name: Text
    text: Exact


class Script(Heading):
    name: Annotated[str, matching(r"[\w.-]+", "a script's name", "Use letters, digits and `_-`.")]
    content_from_github: Source
    vars: tuple[Variable, ...] = ()


class Challenge(Heading):
    destination_conf: Destination
    zone: Domain | None = None


class Job(Challenge):
    dataset: Text
    name: Text | None = None
    enabled: bool = False
    logpull_options: str | None = None
    ownership_challenge: str | None = None
    frequency: Literal["high", "low"] = "high"
    filter: str | None = None
    kind: str | None = None


class Retention(Heading):
    zone: Domain
    enabled: bool
