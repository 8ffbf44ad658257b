"""Reads CloudFront's listings, since nothing there can be asked for by name."""

from collections.abc import Iterator, Mapping
from typing import Any

from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.objections import Objection, Objections
from moorings.integrations.aws_resources.shortenings import Shortening, Values, undeclared
from moorings.integrations.aws_resources.spec import Home

_ACTIONS = {
    "CloudFrontOriginAccessIdentity": "ListCloudFrontOriginAccessIdentities",
    "Distribution": "ListDistributions",
    "KeyGroup": "ListKeyGroups",
    "PublicKey": "ListPublicKeys",
}


def listed(cloud: Cloud, noun: str) -> list[Mapping[str, Any]]:
    """Returns the account's resources of one type, which has the name that the API gives it."""
    found: list[Mapping[str, Any]] = []
    asked: dict[str, str] = {}
    while True:
        page = cloud.call("cloudfront", _ACTIONS[noun], cloud.region, (), asked)[f"{noun}List"]
        found += page.get("Items") or ()
        if not page.get("NextMarker"):
            return found
        asked["Marker"] = page["NextMarker"]


def not_offered(home: Home) -> Objections:
    if home.partition == "aws-us-gov":
        remedy = "Declare it in an account outside GovCloud."
        yield Objection("identifier", "GovCloud has no CloudFront", remedy)


def undone(stored: Resource, live: Values, wanted: Values) -> Iterator[Shortening]:
    """Yields what an update takes from origins and aliases that someone has added by hand."""
    ours = {one.get("originId") for one in (*(stored.input("origins") or ()), *wanted["origins"])}
    for removal in undeclared("origin", "originId", live.get("origins") or (), ours):
        yield removal._replace(effect=f"{removal.effect} (AWS refuses while a behavior uses it)")
    is_default = (wanted.get("viewerCertificate") or {}).get("cloudfrontDefaultCertificate")
    for alias in sorted(wanted.get("aliases") or ()) if is_default else ():
        effect = (
            f"takes the certificate from the alias {alias}, which no file declares (AWS refuses "
            "that, so declare both, or remove the alias)"
        )
        yield Shortening("undeclared", effect)
