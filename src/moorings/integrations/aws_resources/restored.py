"""Takes back a data store that left the state when it vanished, and has been restored by hand."""

from moorings.contract.desired import Import
from moorings.contract.names import ITEM_TYPE
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.last_apply import Past
from moorings.integrations.aws_resources.spec import Part

_NAMED_BY = {
    types.DATABASE: "identifier",
    types.CACHE: "replicationGroupId",
    types.BUCKET: "bucket",
    types.PUBLIC_REPOSITORY: "repositoryName",
}


def restored_store(part: Part, item: AwsItem, found_id: str, past: Past) -> Import | None:
    """None unless the stack once had this store, under this name and in this region."""
    old = past.recorded(part.key)
    if not (old and part.type in types.STORES and past.has_dropped(part.key)):
        return None
    names = {one.cloud_name for one in old.parts() if one.key == part.key}
    if (names, old.home.region) != ({part.cloud_name}, item.spec.home.region):
        return None
    records = {record.urn for record in past.state.of_type(ITEM_TYPE) if record.name == item.key}
    [component] = {one.type for one in past.state.resources if one.parent in records}
    known = {_NAMED_BY.get(part.type, "name"): part.cloud_name, "region": old.home.region}
    return Import(item.key, component, part.key, found_id, known)
