"""Dates the resources of Route 53 and CloudFront, for most of which AWS tells no time."""

import re
from datetime import UTC, datetime

_OF_THE_PROVIDER = re.compile(r"terraform-(\d{14})[0-9a-f]+")


def time_in(reference: str) -> datetime | None:
    """Returns when the provider made up this caller reference, or None for another tool's."""
    found = _OF_THE_PROVIDER.fullmatch(reference)
    return datetime.strptime(found[1], "%Y%m%d%H%M%S").replace(tzinfo=UTC) if found else None
