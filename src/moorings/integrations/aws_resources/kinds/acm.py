"""acm: a certificate that AWS issues, or one that is imported from Vault."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic.alias_generators import to_snake

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources import pem
from moorings.integrations.aws_resources.arguments import Arguments, EntryValues, Many
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.objections import Objection, Objections
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.spec import Lookups, Spec, Unstored, Value
from moorings.integrations.aws_resources.types import CloudType, Importing, TagCall
from moorings.inventory.access import SecretRef
from moorings.inventory.models import SecretField
from moorings.inventory.values import matching
from moorings.problems import Problem
from moorings.sources.shapes import SECRET_FIELD, fields

CERTIFICATE = "aws:acm/certificate:Certificate"

_LONGEST_COMMON_NAME = 64
_MOST_NAMES = 100
# Unasked, ACM leaves most of these out of its list.
_KEY_TYPES = (
    *("RSA_1024", "RSA_2048", "RSA_3072", "RSA_4096"),
    *("EC_prime256v1", "EC_secp384r1", "EC_secp521r1"),
)
_ANOTHER = "Mend the cause, delete it in AWS, and apply again to request another."
_REMEDIES = {
    "FAILED": _ANOTHER,
    "REVOKED": _ANOTHER,
    "EXPIRED": _ANOTHER,
    "VALIDATION_TIMED_OUT": "The apply requests another. Make its DNS records within 72 hours.",
}

DomainName = Annotated[
    str,
    matching(
        r"(?=.{1,253}$)(\*\.)?([A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?\.)+[A-Za-z0-9-]{2,63}",
        "a domain name",
        "Write one such as shop.example.com or *.example.com, with no dot at the end.",
    ),
]


class Domain(Arguments):
    domain_name: DomainName
    """The certificate's main name, of up to 64 characters."""
    alternate_names: Many[DomainName] = ()
    """Its further names."""


class AcmValues(EntryValues):
    OWN = ("region", "secret", "domain")
    IS_CLOSED_IF_NEW = True
    TAKES_TAGS = False

    secret: SecretField | None = None
    """Imports the fields `key`, `certificate` and, if any, `caCertificate`. It is read whole."""
    domain: Domain | None = None
    """Requests a certificate from AWS. An entry has either this or `secret`."""


class Material(Value):
    """An imported certificate, in PEM form."""

    key: str
    certificate: str
    chain: str | None = None


class CertificateSpec(Spec):
    kind: Literal["acm"] = "acm"
    domain_name: str | None = None
    """Without one, the certificate is imported."""
    alternate_names: tuple[str, ...] = ()
    source: SecretRef | None = None
    digest: str | None = None
    """Of the imported certificate. It finds that in AWS, and ties a saved plan to it."""
    has_chain: bool | None = None
    """False if the secret's field is empty, which qontract-reconcile publishes as it is."""
    material: Unstored[Material | None] = None

    @property
    def resource(self) -> ResourceKey:
        """Each form has its own name, or the provider would import over an issued certificate."""
        ending = "" if self.domain_name else "/imported"
        return ResourceKey(CERTIFICATE, self.identifier + ending)

    @property
    def names(self) -> list[str]:
        """Returns its alternative names as AWS has them, with the main one among them."""
        return sorted({*filter(None, [self.domain_name]), *self.alternate_names})

    def parts(self) -> Iterator[Part]:
        yield Part(*self.resource, old_names=(self.identifier,))

    def outputs(self) -> Outputs:
        copied = {"key": "private_key", "certificate": "certificate_body"}
        if self.has_chain or (self.material and self.material.chain):
            copied["caCertificate"] = "certificate_chain"
        names = {"arn": "arn", "status": "status", **({} if self.domain_name else copied)}
        options = "domain_validation_options"
        return {
            **({"caCertificate": ""} if self.has_chain is False else {}),
            **{key: Attribute(*self.resource, (name,)) for key, name in names.items()},
            options: Attribute(*self.resource, (options,), default="", as_text=_as_python_list),
        }

    def output_keys(self) -> set[str]:
        return {*self.but(has_chain=True).outputs()}

    def restored(self, lookups: Lookups) -> Self:
        names = ("privateKey", "certificateBody", "certificateChain")
        key, body, chain = (lookups.secret(self.resource, name) for name in names)
        return self.but(material=key and body and Material(key=key, certificate=body, chain=chain))

    def carried_on(self, lookups: Lookups) -> Self:
        if self.source is None:
            return self
        path = self.source.path
        data = lookups.context.secrets.whole(path, self.source.version)
        material = Material(
            key=pem.pem_field(data, path, "key", "(RSA |EC )?PRIVATE KEY"),
            certificate=pem.pem_field(data, path, "certificate", "CERTIFICATE"),
            chain=pem.pem_field(data, path, "caCertificate", "CERTIFICATE", is_list=True)
            if data.get("caCertificate")
            else None,
        )
        digest = pem.digest(material.certificate)
        has_chain = None if data.get("caCertificate") is None else bool(material.chain)
        return self.but(material=material, digest=digest, has_chain=has_chain)

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        old = lookups.spec(CertificateSpec, self.identifier)
        live = old._live(lookups) if old else {}
        subject = f"certificate {self.identifier}"
        if old and (old.names, old.home.region) != (self.names, self.home.region) and live:
            users = ", ".join(live.get("InUseBy") or ())
            yield Problem(
                "arn_changes",
                f"{subject} is replaced by one with another ARN",
                f"AWS deletes the old one only after {users} have the new one."
                if users
                else "Give the new ARN to whatever names the old one.",
                severity="warning",
            )
        elif self.domain_name and (remedy := _REMEDIES.get(live.get("Status", ""))):
            reason = f" ({live['FailureReason']})" if "FailureReason" in live else ""
            message = f"{subject} has the status {live['Status']}{reason}"
            yield Problem("certificate_unusable", message, remedy, severity="warning")
        elif old and old.digest == self.digest and live.get("Status") == "EXPIRED":
            remedy = "Store a new one in Vault."
            yield Problem("certificate_unusable", f"{subject} has expired", remedy).as_warning()

    def removal_problems(self, lookups: Lookups) -> Iterator[Problem]:
        # The provider would try for 20 minutes.
        if users := self._live(lookups).get("InUseBy"):
            message = f"certificate {self.identifier} is in use by {', '.join(users)}"
            yield Problem("resource_in_use", message, "Take it off those, and apply again.")

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate]:
        region, found = self.home.region, []
        for arn in cloud.once(_listed, region):
            live = cloud.once(_described, (arn, region))
            if live.get("Type") == "IMPORTED" and self.digest:
                answer = cloud.call("acm", "GetCertificate", region, GONE, {"CertificateArn": arn})
                if answer and pem.digest(answer["Certificate"]) == self.digest:
                    found.append(Candidate(arn, live["ImportedAt"]))
            elif live.get("Type") == "AMAZON_ISSUED" and live["Status"] not in _REMEDIES:
                names = live["DomainName"], sorted(live["SubjectAlternativeNames"])
                if names == (self.domain_name, self.names):
                    found.append(Candidate(arn, live["CreatedAt"]))
        return found

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        is_imported = self.domain_name is None
        return [one for one in addressed if bool(one.text("certificate_body")) == is_imported]

    def _live(self, lookups: Lookups) -> Mapping[str, Any]:
        held = lookups.state.cloud.get(self.resource)
        return lookups.cloud.once(_described, (held.id, self.home.region)) if held else {}


def _as_python_list(options: Any) -> str:
    """Returns the validation records as qontract-reconcile publishes them."""
    records = (sorted((to_snake(k), v) for k, v in dict(option).items()) for option in options)
    return str([dict(record) for record in sorted(records)]) if options else ""


def _described(cloud: Cloud, place: tuple[str, str]) -> Mapping[str, Any]:
    arn, region = place
    found = cloud.call("acm", "DescribeCertificate", region, GONE, {"CertificateArn": arn})
    return found["Certificate"] if found else {}


def _listed(cloud: Cloud, region: str) -> list[str]:
    asked: dict[str, object] = {"Includes": {"keyTypes": [*_KEY_TYPES]}}
    arns: list[str] = []
    while True:
        page = cloud.call("acm", "ListCertificates", region, (), asked)
        arns += (one["CertificateArn"] for one in page["CertificateSummaryList"])
        if not page.get("NextToken"):
            return arns
        asked["NextToken"] = page["NextToken"]


def spec_of(entry: Entry, values: AcmValues) -> CertificateSpec:
    entry.refuse(_objections(values))
    domain = values.domain
    others = {name.lower() for name in domain.alternate_names} if domain else set()
    return CertificateSpec(
        identifier=entry.identifier,
        home=entry.home(values.region),
        domain_name=domain.domain_name.lower() if domain else None,
        alternate_names=tuple(sorted(others)),
        source=SecretRef.of(values.secret) if values.secret else None,
    )


def _objections(values: AcmValues) -> Objections:
    domain = values.domain
    if (domain is None) == (values.secret is None):
        remedy = "Give `domain` to have AWS issue one, or `secret` to import one."
        at = "secret" if domain else "identifier"
        yield Objection(at, "a certificate needs exactly one of `domain` and `secret`", remedy)
    elif domain and len(domain.domain_name) > _LONGEST_COMMON_NAME:
        message = f"a certificate's main name has at most {_LONGEST_COMMON_NAME} characters"
        yield Objection("domain", message, "Move it to `alternate_names`, and give a shorter one.")
    elif domain and len({domain.domain_name, *domain.alternate_names}) > _MOST_NAMES:
        yield Objection("domain", f"AWS takes at most {_MOST_NAMES} names", "Split the entry.")


_CERTIFICATE = CloudType(
    "aws_acm_certificate",
    "certificate",
    "its ARN, by which listeners and distributions name it",
    is_created_first=True,
    named_by="domainName",
    tags=TagCall("acm", "ListTagsForCertificate", "CertificateArn"),
    importing=Importing(
        carried=("certificate_body", "certificate_chain"), secret="private_key", output="key"
    ),
    reset=("early_renewal_duration",),
    recreate_caution="the new one has another ARN",
    unseen_by_drift="which certificate has been imported under an ARN",
)

KIND = Kind(
    spec=CertificateSpec,
    values=AcmValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceACM_v1",
    graphql_fields=fields(
        "region", secret=SECRET_FIELD, domain=fields("domain_name alternate_names")
    ),
    types={CERTIFICATE: _CERTIFICATE},
)
