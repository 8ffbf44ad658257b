"""Takes back a data store that left the state when it vanished, and has been restored by hand."""

from moorings.contract.desired import Import
from moorings.contract.names import ITEM_TYPE
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.spec import Lookups, Part


def restored_store(part: Part, item: AwsItem, found_id: str, lookups: Lookups) -> Import | None:
    """Returns an import if the stack once had this store, under this name and in this region."""
    old = lookups.recorded(part.key)
    if not (old and TYPES[part.type].is_store and lookups.has_dropped(part.key)):
        return None
    names = {one.cloud_name for one in old.parts() if one.key == part.key}
    if (names, old.home.region) != ({part.cloud_name}, item.spec.home.region):
        return None
    records = {record.urn for record in lookups.state.of_type(ITEM_TYPE) if record.name == item.key}
    [component] = {one.type for one in lookups.state.resources if one.parent in records}
    known = {TYPES[part.type].named_by: part.cloud_name, "region": old.home.region}
    return Import(item.key, component, part.key, found_id, known)
