"""What files may say about a route53-zone entry."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from moorings.integrations.aws_resources.arguments import Arguments, EntryValues, Many, UserName
from moorings.integrations.aws_resources.namespaces import Checked
from moorings.inventory.values import Capitals, Text, matching

_LABEL = r"[\w/-]{1,63}"


def _as_aws_has_it(name: str) -> str:
    return name.lower().removesuffix(".")


ZoneName = Annotated[
    str,
    matching(rf"({_LABEL}\.)+{_LABEL}\.?", "a domain name", "Write one such as shop.example.com."),
    AfterValidator(_as_aws_has_it),
]
RecordName = Annotated[
    str,
    matching(
        rf"((\*|{_LABEL})(\.{_LABEL})*\.?)?",
        "a record's name",
        "Write one such as www or *.apps. For the top of the zone, write the zone's name.",
    ),
    AfterValidator(_as_aws_has_it),
]


class Alias(Arguments):
    name: Text
    zone_id: Text
    evaluate_target_health: bool


class Weighted(Arguments):
    weight: int


class Geolocation(Arguments):
    continent: Literal["AF", "AN", "AS", "EU", "NA", "OC", "SA"] | None = None
    country: Capitals | None = None
    subdivision: Capitals | None = None


class RecordFields(Checked):
    name: RecordName
    """The zone's name is added, unless this ends in it."""
    type: Literal["A", "AAAA", "CNAME", "MX", "NS", "SPF", "SRV", "TXT"]
    records: Many[Text] = ()
    """Its values. A record has either these or an `alias`."""
    ttl: int | None = None
    """In seconds. Unset, it is 300. An alias takes none."""
    alias: Alias | None = None
    """Points it at an AWS resource, by that resource's DNS name and hosted zone."""
    set_identifier: Text | None = None
    """Tells apart the records of one name and type. It goes with a routing policy."""
    weighted_routing_policy: Weighted | None = None
    """Gives it a share of the answers, by a weight of 0 to 255."""
    geolocation_routing_policy: Geolocation | None = None
    """Gives it the clients of a continent or a country. `country: '*'` stands for all others."""

    def full_name(self, zone: str) -> str:
        is_full = self.name == zone or self.name.endswith(f".{zone}")
        return self.name if is_full else f"{self.name}.{zone}".removeprefix(".")


class ZoneValues(EntryValues):
    OWN = ("name", "records", "region")
    IS_CLOSED_IF_NEW = True
    IGNORED = ("region",)

    identifier: UserName
    name: ZoneName
    """The zone's domain."""
    records: tuple[RecordFields, ...] = ()
    """The records that Moorings manages. It leaves all others alone."""
