"""Runs `adopt`, and reads the stacks that it leaves."""

from moorings.contract.labels import LABEL_TYPE
from tests.support.rig import deployment_in

_PLACE_IN_THE_GRAPH = ("parent", "provider", "deletedWith", "retainOnDelete", "id")


def adopt(rig, *arguments, **options):
    return rig.run("adopt", "--format=json", *arguments, **options)


def stored(rig, stack):
    """By URN, from the folder backend's own file."""
    path = rig.sandbox.folder / f"state/.pulumi/stacks/moorings/{stack}.json"
    return {raw["urn"]: raw for raw in deployment_in(path.read_text())["resources"]}


def cloud_ids(rig, stack):
    entries = stored(rig, stack).values()
    return sorted(r["id"] for r in entries if r["custom"] and not r["type"].startswith("pulumi:"))


def graph(rig, stack):
    """All that decides in which order the engine deletes, and with which provider."""
    return {
        urn: {
            **{key: raw.get(key) for key in _PLACE_IN_THE_GRAPH},
            "dependencies": sorted(raw.get("dependencies") or ()),
        }
        for urn, raw in stored(rig, stack).items()
        # Nothing depends on a label, and an adopted peering gets it only with its first apply.
        if raw["type"] != LABEL_TYPE
    }


def old_state(*resources, **outputs):
    """Each resource is an address and its attributes."""
    blocks = [
        {
            "mode": "managed",
            "type": address.partition(".")[0],
            "name": address.partition(".")[2],
            "instances": [{"schema_version": 0, "attributes": attributes}],
        }
        for address, attributes in resources
    ]
    values = {name: {"value": value, "type": "string"} for name, value in outputs.items()}
    header = {"version": 4, "terraform_version": "1.6.6", "serial": 7, "lineage": "of-a-test"}
    return header | {"outputs": values, "resources": blocks}
