"""Checks the names in `disable.integrations`, where a typo would leave an integration on."""

import re
from difflib import SequenceMatcher

from moorings.inventory.base import Fault

SWITCHES = (
    *("vpc-peerings", "terraform-vpc-peerings", "aws-resources", "terraform-resources"),
    *("cloudflare-dns", "cloudflare-resources", "cloudflare-users"),
    *("terraform-cloudflare-dns", "terraform-cloudflare-resources", "terraform-cloudflare-users"),
    *("state-buckets", "terraform-init"),
)
"""The names that Moorings obeys. An inventory may also list other tools' integrations."""

_NEAR_MISS_RATIO = 0.9


def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def no_near_misses(listed: tuple[str, ...]) -> tuple[str, ...]:
    known = {letters(name): name for name in SWITCHES}
    for entry in (entry for entry in listed if letters(entry) not in known):
        words = {letters(word) for word in (entry, *re.split(r"[\s,;]+", entry))}
        for spelled, name in known.items():
            if any(_is_near(word, spelled) for word in words):
                remedy = f"Did you mean `{name}`? Give each name an item of its own."
                raise Fault(f"`{entry[:80]}` switches nothing off", remedy, "misspelt_switch")
    return listed


def _is_near(written: str, meant: str) -> bool:
    """Returns whether it is a typo, and not another tool's name like terraform-vpc-resources."""
    return abs(len(written) - len(meant)) <= 1 and (
        sorted(written) == sorted(meant)
        or SequenceMatcher(None, written, meant).ratio() >= _NEAR_MISS_RATIO
    )
