"""Makes moto's Route 53 refuse the records that cannot stand beside each other."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from moto.route53.exceptions import Route53ClientError
from moto.route53.models import Route53Backend

_moto_change = Route53Backend.change_resource_record_sets


class _Set(NamedTuple):
    name: str
    type: str
    identifier: str | None


def complete_zones() -> None:
    Route53Backend.change_resource_record_sets = _change  # type: ignore[method-assign,assignment]


def _change(backend: Any, zone_id: str, changes: list[dict[str, Any]]) -> None:
    """A batch is judged as a whole, so it may delete the record that is in another's way."""
    held = backend.get_hosted_zone(zone_id).rrsets
    sets = Counter(_Set(one.name.rstrip("."), one.type, one.set_identifier) for one in held)
    for change in changes:
        one = _set_of(change["ResourceRecordSet"])
        sets[one] = {"CREATE": sets[one] + 1, "DELETE": 0}.get(change["Action"], 1)
    for one, times in (+sets).items():
        if times > 1 or any(_excludes(one, other) for other in +sets):
            message = f"RRSet of type {one.type} with DNS name {one.name}. is not permitted"
            raise Route53ClientError("InvalidChangeBatch", f"{message} beside those in the zone")
    _moto_change(backend, zone_id, changes)


def _set_of(record: Mapping[str, Any]) -> _Set:
    return _Set(record["Name"].rstrip("."), record["Type"], record.get("SetIdentifier"))


def _excludes(one: _Set, other: _Set) -> bool:
    if one == other or one.name != other.name:
        return False
    return not one.identifier if one.type == other.type else one.type == "CNAME"
