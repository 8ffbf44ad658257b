"""secrets-manager: a copy of a Vault secret in AWS."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.layers import without_escapes
from moorings.integrations.aws_resources.misreadings import KEPT
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.integrations.aws_resources.spec import Lookups, Spec, Unstored
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.inventory.access import SecretRef
from moorings.inventory.models import SecretField
from moorings.inventory.values import Exact
from moorings.problems import Failure, Problem
from moorings.publish import templates
from moorings.sources.shapes import JSON, SECRET_FIELD, fields
from moorings.support.redaction import conceal

SECRET = "aws:secretsmanager/secret:Secret"
SECRET_VERSION = "aws:secretsmanager/secretVersion:SecretVersion"
SECRET_POLICY = "aws:secretsmanager/secretPolicy:SecretPolicy"


class SecretsManagerValues(EntryValues):
    OWN = ("region", "secret", "secret_format")
    VERBATIM = ("secret_format",)
    TAKES_TAGS = False

    secret: SecretField
    """The Vault secret to copy. All its fields are read."""
    secret_format: dict[str, Exact] | None = None
    """The keys of the copy, each with a template over the Vault secret's fields."""


class SecretSpec(Spec):
    kind: Literal["secrets-manager"] = "secrets-manager"
    source: SecretRef | None = None
    template: dict[str, str] | None = None
    is_just_adopted: bool | None = None
    kept_keys: tuple[str, ...] | None = None
    """The keys whose values stay as qontract-reconcile misread them."""
    content: Unstored[str | None] = None

    def parts(self) -> Iterator[Part]:
        yield Part(SECRET, self.identifier, self.identifier)
        yield Part(SECRET_VERSION, self.identifier)

    def outputs(self) -> Outputs:
        return {
            "arn": Attribute(SECRET, self.identifier, ("arn",)),
            "version_id": Attribute(SECRET_VERSION, self.identifier, ("version_id",)),
        }

    def restored(self, lookups: Lookups) -> Self:
        version = ResourceKey(SECRET_VERSION, self.identifier)
        return self.but(content=lookups.secret(version, "secretString"))

    def carried_on(self, lookups: Lookups) -> Self:
        assert self.source is not None
        secrets = lookups.context.secrets
        data = source = secrets.whole(self.source.path, self.source.version)
        stored = self.restored(lookups).content
        if self.template and lookups.context.distrusts_templates and self._is_unapplied(lookups):
            # Whether a merge request's template fails could give a value away bit by bit.
            return self.but(content=json.dumps({"unknown until applied": ""}))
        if self.template:
            texts = {
                k: v if isinstance(v, str) else json.dumps(v, default=str) for k, v in data.items()
            }
            data = templates.render(self.template, texts, secrets)
            conceal(*data.values())
        kept = self._misread(source, data, stored, lookups)
        content = json.dumps({**data, **kept}, sort_keys=True, default=str)
        conceal(content)
        # Another tool may have spaced it otherwise, and any new text is a new version.
        return self.but(
            content=stored if _says_the_same(stored, content) else content,
            kept_keys=tuple(sorted(kept)) or None,
        )

    def as_adopted(self, state: StackState, old_output: Callable[[str], str]) -> Self:
        is_held = ResourceKey(SECRET_VERSION, self.identifier) in state.cloud
        return self if is_held else self.but(is_just_adopted=True)

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        if self.kept_keys:
            yield Problem(
                KEPT,
                f"secret {self.identifier} keeps what qontract-reconcile made of "
                f"{', '.join(f'`{key}`' for key in self.kept_keys)}, which is not what Vault has",
                "Store in Vault the text that AWS has. To have Vault's value in AWS, give the key "
                "a new template in `secret_format`, if only by adding `{# plain #}`.",
                severity="warning",
            )

    def _misread(
        self,
        source: Mapping[str, Any],
        wanted: Mapping[str, Any],
        stored: str | None,
        lookups: Lookups,
    ) -> dict[str, Any]:
        """Returns the live values that are qontract-reconcile's reading of today's files."""
        old = lookups.spec(SecretSpec, self.identifier)
        if old is None:
            return {}
        live, kept = _parsed(stored), {}
        doubtful = live.keys() & (wanted if old.is_just_adopted else old.kept_keys or ())
        for key in (key for key in doubtful & wanted.keys() if wanted[key] != live[key]):
            template = (self.template or {}).get(key)
            if template != (old.template or {}).get(key):
                continue
            # A template that fails in that way has never given the live value.
            with contextlib.suppress(Failure):
                theirs = _as_qontract_made_it(key, template, source, lookups)
                if theirs == json.dumps(live[key], sort_keys=True):
                    kept[key] = live[key]
        conceal(*(value for value in kept.values() if isinstance(value, str)))
        return kept

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        # AWS forgets our version once others have put newer ones, and the engine then recreates it.
        is_created = proposal.op == "create" and proposal.key.type == SECRET_VERSION
        is_lost = is_created and proposal.stored is not None
        if is_lost and lookups.cloud.once(_has_value, (self.identifier, self.home.region)):
            yield Shortening("overwritten", "replaces a value that someone else has put there")

    def _is_unapplied(self, lookups: Lookups) -> bool:
        old = lookups.spec(SecretSpec, self.identifier)
        return old is None or (old.source, old.template) != (self.source, self.template)


def _as_qontract_made_it(
    key: str, template: str | None, source: Mapping[str, Any], lookups: Lookups
) -> str:
    """Returns a key's value as JSON. Templates saw Python's values, and Terraform read escapes."""
    if template is None:
        value = source[key]
    else:
        values = {k: v if isinstance(v, templates.Scalar) else str(v) for k, v in source.items()}
        escaped = {key: templates.within_json(template)}
        value = templates.render(escaped, values, lookups.context.secrets)[key]
    return without_escapes(json.dumps(value, sort_keys=True, default=str))


def _parsed(stored: str | None) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(content := json.loads(stored or ""), dict):
            return content
    return {}


def _has_value(cloud: Cloud, place: tuple[str, str]) -> bool:
    name, region = place
    found = cloud.call("secretsmanager", "DescribeSecret", region, GONE, {"SecretId": name})
    return bool(found and not found.get("DeletedDate") and found.get("VersionIdsToStages"))


def _says_the_same(stored: str | None, content: str) -> bool:
    try:
        return json.dumps(json.loads(stored or ""), sort_keys=True) == content
    except ValueError:
        return False


def spec_of(entry: Entry, values: SecretsManagerValues) -> SecretSpec:
    if problems := templates.check(values.secret_format or {}, None, entry.at("secret_format")):
        raise Failure(*problems)
    return SecretSpec(
        identifier=entry.identifier,
        home=entry.home(values.region),
        source=SecretRef.of(values.secret),
        template=values.secret_format,
    )


_SECRET = CloudType(
    "aws_secretsmanager_secret",
    "secret",
    "all its data",
    find=FindCall("secretsmanager", "DescribeSecret", "SecretId", id_at=("ARN",)),
    tags=TagCall("secretsmanager", "DescribeSecret", "SecretId"),
    importing=Importing(carried=("force_overwrite_replica_secret", "recovery_window_in_days")),
    reset=("description", "kms_key_id"),
    mirrors={"policy": SECRET_POLICY},
    unseen_by_drift="secrets' rotation",
)
_VERSION = CloudType(
    "aws_secretsmanager_secret_version",
    "secret version",
    is_implied=True,
    is_created_first=True,
    in_use_as={"versionStages": "AWSCURRENT"},
    outside_remedy="Readers get another value than Vault's. Store the new value in Vault, or move "
    "AWSCURRENT back with `aws secretsmanager update-secret-version-stage`.",
)
_POLICY = CloudType("aws_secretsmanager_secret_policy", "secret policy", is_implied=True)

KIND = Kind(
    spec=SecretSpec,
    values=SecretsManagerValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceSecretsManager_v1",
    graphql_fields=fields("region", secret=SECRET_FIELD, secret_format=JSON),
    types={SECRET: _SECRET, SECRET_VERSION: _VERSION, SECRET_POLICY: _POLICY},
)
