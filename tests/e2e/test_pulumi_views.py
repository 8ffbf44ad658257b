"""What the Pulumi CLI itself shows of a stack's connections."""

import re
from itertools import pairwise

from tests.support.fleet import pair

STACK = "vpc-peerings.netops"
LABEL = "moorings:index:Label"


def pulumi(rig, *arguments):
    return rig.run("pulumi", STACK, "--", *arguments)


def rows_by_title(rig):
    """The names in the tree of `pulumi stack`, by the label that comes first under their item."""
    rows = re.findall(r"^ +([│├└─ ]+)(\S+) +(.+?) *$", pulumi(rig, "stack").out, re.MULTILINE)
    found = {}
    for (_, above, key), (indent, kind, name) in pairwise(rows):
        if above == "moorings:index:Item":
            assert (kind, name.endswith(f" {key}")) == (LABEL, True)
            below = found[name.removesuffix(f" {key}")] = set()
        elif len(indent) > len("├─ "):
            below.add(name)
    return found


def test_each_view_names_the_connection_and_a_rename_follows(rig_for):
    fleet = pair(api=False).vpc("db", "netops", "10.9.0.0/16").link("alder", "db")
    rig = rig_for(fleet)
    rig.apply()
    table = rig.cloud.ids["route_table:alder-0"]
    rows = rows_by_title(rig)
    assert rows.keys() == {"alder-to-birch (alder <-> birch)", "alder-to-db (alder <-> db)"}
    assert f"{table}_10.2.0.0/16" in rows["alder-to-birch (alder <-> birch)"]
    assert f"{table}_10.9.0.0/16" in rows["alder-to-db (alder <-> db)"]

    # The message keeps an unchanged label in view, and only the changing connection's has one.
    rig.cloud.add_table("db", "added")
    shown = re.findall(rf"{LABEL} .* is (.+?) *$", pulumi(rig, "preview").out, re.MULTILINE)
    assert set(shown) == {"alder-to-db (alder <-> db)"}

    before = {r["urn"]: r.get("id") for r in rig.state()["resources"] if r["type"] != LABEL}
    fleet.entry("alder-to-db")["name"] = "orders"
    rig.cloud.forget_calls()
    assert rig.save().apply().stack("netops")["engine"] == "partial"
    assert set(rig.cloud.writes()) == {"CreateTags", "CreateRoute"}
    resources = {
        r["urn"]: r for r in pulumi(rig, "stack", "export").json["deployment"]["resources"]
    }
    assert {urn: resources[urn].get("id") for urn in before} == before
    labels = {r["inputs"]["connection"]: r for r in resources.values() if r["type"] == LABEL}
    assert labels.keys() == {"alder-to-birch", "orders"}
    assert labels["orders"]["inputs"]["accepter"] == (
        f"db ({rig.cloud.ids['vpc:db']}, 10.9.0.0/16, {fleet.uid('netops')}, us-east-1)"
    )
    [route] = (r for urn, r in resources.items() if urn.endswith(f"::{table}_10.9.0.0/16"))
    assert resources[route["parent"]]["inputs"] == {"belongsTo": "orders (alder <-> db)"}
    # Whatever depended on a label could be deleted with it.
    assert not any(LABEL in urn for r in resources.values() for urn in r.get("dependencies", ()))
    ends = pulumi(rig, "stack", "output", "--json").json["items"]["orders"]
    assert (ends["requester_name"], ends["accepter_name"]) == ("alder", "db")
    assert rig.assert_converged().stack("netops")["engine"] == "none"
