"""Reads CloudFront's listings, since nothing there can be asked for by name."""

from collections.abc import Mapping
from typing import Any

from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.objections import Objection, Objections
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
