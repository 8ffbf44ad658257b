"""Field types that reject what AWS would reject, before anything is written."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from moorings.inventory.base import Fault
from moorings.inventory.forms import Mark, WrittenAs
from moorings.inventory.parser import Trimmed

MAX_TAG_KEY = 128
MAX_TAG_VALUE = 256

_HOW_TO_WRITE_A_RANGE = "Write an IPv4 range such as 10.20.0.0/16."


@dataclass(frozen=True)
class Matching(AfterValidator, Mark):
    pattern: str
    what: str
    remedy: str


def matching(pattern: str, what: str, remedy: str) -> AfterValidator:
    compiled = re.compile(pattern, re.ASCII)

    def check(value: str) -> str:
        if not compiled.fullmatch(value):
            raise Fault(f"`{value[:120]}` is not {what}", remedy)
        return value

    return Matching(check, pattern, what, remedy)


def _cidr(value: object) -> IPv4Network:
    if not isinstance(value, str) or "/" not in value:
        raise Fault("not a CIDR range", _HOW_TO_WRITE_A_RANGE)
    try:
        network = IPv4Network(value, strict=False)
    except ValueError:
        raise Fault(f"`{value[:60]}` is not an IPv4 CIDR range", _HOW_TO_WRITE_A_RANGE) from None
    if str(network.network_address) != value.partition("/")[0]:
        raise Fault(f"`{value}` has host bits set", f"Did you mean `{network}`?")
    return network


def _tags(tags: dict[str, str]) -> dict[str, str]:
    for key, value in tags.items():
        if not 0 < len(key) <= MAX_TAG_KEY or len(value) > MAX_TAG_VALUE:
            remedy = f"AWS takes keys of 1 to {MAX_TAG_KEY} characters, values to {MAX_TAG_VALUE}."
            raise Fault(f"tag `{key[:40]}` has a key or value of the wrong length", remedy)
        if key.lower().startswith("aws:"):
            raise Fault(f"tag `{key}` uses the prefix aws:, which AWS reserves", "Rename the tag.")
    return tags


def _untrimmed(value: object) -> object:
    return value.exact if isinstance(value, Trimmed) else value


Exact = Annotated[str, BeforeValidator(_untrimmed)]
"""Text with the space around it, such as the line break that ends a `|` block."""
_CidrText = Annotated[
    str, matching(r"(\d{1,3}\.){3}\d{1,3}/[\d.]+", "a CIDR range", _HOW_TO_WRITE_A_RANGE)
]
Cidr = Annotated[IPv4Network, PlainValidator(_cidr), WrittenAs(_CidrText)]
Tags = Annotated[dict[str, str], AfterValidator(_tags)]
Text = Annotated[str, matching(r"[^\x00-\x1f]+", "one line of text", "Give it a value.")]
Capitals = Annotated[Text, AfterValidator(str.upper)]
"""A code that the service takes only in capital letters."""
Name = Annotated[
    str,
    matching(
        r"\w[\w.-]*",
        "a usable name",
        "It becomes part of stack names and Vault paths: use letters, digits, `.`, `_` and `-`.",
    ),
]
AccountId = Annotated[str, matching(r"\d+", "an AWS account id", "Write its 12 digits.")]
Region = Annotated[
    str, matching(r"[a-z]{2,4}(-[a-z]+)+-\d+", "an AWS region", "Write one such as us-east-1.")
]
VpcId = Annotated[
    str, matching(r"vpc-[0-9a-f]+", "a VPC id", "Write one such as vpc-0a1b2c3d4e5f60718.")
]
RoleArn = Annotated[
    str,
    matching(
        r"arn:aws[a-z-]*:iam::\d{12}:role/([!-~]+/)?[\w+=,.@-]{1,64}",
        "a role ARN",
        "Write one such as arn:aws:iam::111122223333:role/network-mgmt.",
    ),
]
Url = Annotated[str, matching(r"https?://[!-~]+", "a URL", "Start it with https://.")]
SecretPath = Annotated[
    str,
    matching(
        r"(?!.*(^|/)\.\.?(/|$))/?[^/?#]+(/[^/?#]+)+/?",
        "a secret's path",
        "Write the mount, then the path in it, such as secrets/aws/netops.",
    ),
]
