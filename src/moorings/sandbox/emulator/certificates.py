"""Makes moto's ACM wait for DNS before it issues, and keep the tags of what is imported again."""

from typing import Any

from moto.acm.models import AWSCertificateManagerBackend, CertBundle
from moto.route53.models import route53_backends

_moto_check = CertBundle.check
_moto_import = AWSCertificateManagerBackend.import_certificate


def complete_certificates() -> None:
    CertBundle.check = _check  # type: ignore[method-assign,assignment]
    AWSCertificateManagerBackend.import_certificate = _import  # type: ignore[method-assign,assignment]


def _import(backend: Any, *pem: Any, arn: str | None, **rest: Any) -> str:
    earlier = backend._certificates.get(arn)
    imported = _moto_import(backend, *pem, arn=arn, **rest)  # type: ignore[misc]
    if earlier:
        backend._certificates[imported].tags = earlier.tags
    return imported


def _check(certificate: Any) -> None:
    if certificate.status != "PENDING_VALIDATION":
        _moto_check(certificate)
        return
    _, partition, _, _, account_id, _ = certificate.arn.split(":")
    published = {
        (record.name.removesuffix("."), value.removesuffix("."))
        for zone in route53_backends[account_id][partition].zones.values()
        for record in zone.rrsets
        if record.type == "CNAME"
        for value in record.records
    }
    options = certificate.describe()["Certificate"]["DomainValidationOptions"]
    needed = (option["ResourceRecord"] for option in options)
    if all((one["Name"][:-1], one["Value"][:-1]) in published for one in needed):
        certificate.status = "ISSUED"
