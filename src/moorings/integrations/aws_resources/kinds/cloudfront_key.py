"""s3-cloudfront-public-key: a public key from Vault, by which CloudFront checks signed URLs."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Literal, Self

from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.integrations.aws_resources import pem
from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.cloudfront_live import listed, not_offered
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.spec import Lookups, Spec, Unstored
from moorings.integrations.aws_resources.types import CloudType
from moorings.inventory.access import SecretRef
from moorings.inventory.models import SecretField
from moorings.problems import Failure, Problem
from moorings.sources.shapes import SECRET_FIELD, fields

PUBLIC_KEY = "aws:cloudfront/publicKey:PublicKey"


class PublicKeyValues(EntryValues):
    OWN = ("region", "secret")
    IS_CLOSED_IF_NEW = True
    IGNORED = ("region",)
    TAKES_TAGS = False

    secret: SecretField
    """Has the key in its field `cloudfront_public_key`, in PEM form. It is read whole."""


class PublicKeySpec(Spec):
    kind: Literal["s3-cloudfront-public-key"] = "s3-cloudfront-public-key"
    source: SecretRef | None = None
    digest: str | None = None
    """Of the key. It ties a saved plan to it."""
    text: Unstored[str | None] = None
    """The key as Vault has it, and as it is published."""
    held_text: Unstored[str | None] = None
    """The same key as AWS has it. Any other spelling would replace it."""

    @property
    def resource(self) -> ResourceKey:
        return ResourceKey(PUBLIC_KEY, self.identifier)

    @property
    def encoded_key(self) -> str:
        # AWS gives a key back with one line break at its end.
        return self.held_text or "\n".join((self.text or "").strip().splitlines()) + "\n"

    def parts(self) -> Iterator[Part]:
        yield Part(*self.resource)

    def outputs(self) -> Outputs:
        return {"id": Attribute(*self.resource, ("id",)), "key": self.text}

    def as_made(self, resources: Mapping[ResourceKey, Resource]) -> Self:
        """Withholds a new key while the id is still that of the old one."""
        is_old = self.resource in resources and not self._same_text(resources)
        return self.but(text=None) if is_old else self

    def restored(self, lookups: Lookups) -> Self:
        """Takes Vault's spelling, as a full apply would publish it. `as_made` drops a new key."""
        spec = self.but(held_text=lookups.secret(self.resource, "encodedKey"))
        # An entry that is left alone may have lost its secret.
        with contextlib.suppress(Failure):
            return spec.but(text=self._in_vault(lookups))
        return spec

    def carried_on(self, lookups: Lookups) -> Self:
        text = self._in_vault(lookups)
        spec = self.but(text=text, digest=pem.digest(text))
        held_text = spec._same_text(lookups.state.cloud)
        if not held_text and (problems := [*self.removal_problems(lookups)]):
            raise Failure(*problems)
        return spec.but(held_text=held_text)

    def removal_problems(self, lookups: Lookups) -> Iterator[Problem]:
        if (held := lookups.state.cloud.get(self.resource)) is None:
            return
        groups = (
            one["KeyGroup"]["KeyGroupConfig"] for one in lookups.cloud.once(listed, "KeyGroup")
        )
        if users := sorted(group["Name"] for group in groups if held.id in group["Items"]):
            yield Problem(
                "resource_in_use",
                f"public key {self.identifier} cannot be deleted or replaced while it is in the "
                f"key group {', '.join(users)}",
                "Declare the next key under another identifier, put it in the group, take this "
                "one out, and apply again.",
            )

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate]:
        named = (one for one in cloud.once(listed, "PublicKey") if one["Name"] == self.identifier)
        # With another text, it dates from no create of ours.
        return [
            Candidate(one["Id"], one["CreatedTime"] if self._is_ours(one["EncodedKey"]) else None)
            for one in named
        ]

    def _in_vault(self, lookups: Lookups) -> str:
        assert self.source is not None
        data = lookups.context.secrets.whole(self.source.path, self.source.version)
        return pem.pem_field(data, self.source.path, "cloudfront_public_key", "PUBLIC KEY")

    def _is_ours(self, text: str) -> bool:
        return pem.digest(text) == self.digest

    def _same_text(self, resources: Mapping[ResourceKey, Resource]) -> str | None:
        held = resources.get(self.resource)
        text = held and (held.output("encodedKey") or held.input("encodedKey"))
        return str(text) if text and pem.digest(text) == pem.digest(self.text or "") else None


def spec_of(entry: Entry, values: PublicKeyValues) -> PublicKeySpec:
    home = entry.home(None)
    entry.refuse(not_offered(home))
    return PublicKeySpec(identifier=entry.identifier, home=home, source=SecretRef.of(values.secret))


_PUBLIC_KEY = CloudType(
    "aws_cloudfront_public_key",
    "public key",
    "its id, which signed URLs and cookies name",
    is_regional=False,
    is_unique=True,
    reset=("comment",),
    recreate_caution="the new one has another id",
    unseen_by_drift="CloudFront's key groups",
)

KIND = Kind(
    spec=PublicKeySpec,
    values=PublicKeyValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceS3CloudFrontPublicKey_v1",
    graphql_fields=fields("region", secret=SECRET_FIELD),
    types={PUBLIC_KEY: _PUBLIC_KEY},
)
