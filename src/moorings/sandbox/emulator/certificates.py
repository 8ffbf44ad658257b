"""Makes moto's ACM issue a certificate when DNS proves its names, and not after a minute."""

from typing import Any

from moto.acm.models import CertBundle
from moto.route53.models import route53_backends

_moto_check = CertBundle.check


def complete_certificates() -> None:
    CertBundle.check = _check  # type: ignore[method-assign,assignment]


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
