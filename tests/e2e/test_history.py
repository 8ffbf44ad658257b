"""An auditor's questions, asked of the history that the real engine has written."""

import time
from datetime import UTC, datetime

from tests.support.fleet import Fleet, account_file
from tests.support.git import Repository


def one_link():
    fleet = Fleet().account("netops").account("spare").vpc("db", "netops", "10.50.0.0/16")
    fleet.cluster("alder", "10.1.0.0/16", owner="netops").link("alder", "db", assumeRole=None)
    fleet["alder"]["spec"]["account"] = {"$ref": account_file("netops")}
    return fleet


def between_updates():
    """Pulumi times its updates to the second, so this second is kept free of them."""
    time.sleep(1.05)
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    time.sleep(1.05)
    return now


def links_at(rig, when):
    links = rig.run("status", "--at", when, "--format=json").json["links"]
    return {link["name"]: (link["peering_id"], link["state"]) for link in links}


def deeds(rig, name):
    updates = rig.run("history", "--connection", name, "--format=json").json["updates"]
    return [(d["op"], d["name"]) for u in reversed(updates) for d in u["deeds"] if d["matches"]]


def test_a_link_is_found_after_its_rename_its_deletion_and_the_end_of_its_account(rig_for):
    rig = rig_for(one_link())
    rig.env |= {
        "MOORINGS_BACKEND": "account-bucket",
        "MOORINGS_STATE_URL": f"file://{rig.cwd}/index",
        "PULUMI_DIY_BACKEND_GZIP": "true",
    }
    repository = Repository(rig.sandbox.inventory)
    first = repository.commit("Connect alder to db")
    before = between_updates()
    rig.apply()
    [link_id] = rig.cloud.links()
    made = between_updates()
    rig.fleet.entry("alder-to-db")["name"] = "orders"
    rig.save()
    repository.commit("Rename it")
    rig.apply()
    renamed = between_updates()
    rig.fleet.remove("orders")
    rig.save()
    repository.commit("Disconnect them")
    rig.apply("--enable-deletion")
    listed = rig.cloud.client("s3", "netops").list_objects_v2(Bucket="netops-state")["Contents"]
    assert sum(item["Key"].endswith(".checkpoint.json.gz") for item in listed) == 3

    # Nothing of netops is declared any more, and the cloud is not to be asked.
    rig.fleet.files = {k: v for k, v in rig.fleet.files.items() if "spare" in k}
    rig.save().cloud.forget_calls()
    assert links_at(rig, before) == {}
    assert links_at(rig, made) == {"alder-to-db": (link_id, "applied")}
    assert links_at(rig, renamed) == {"orders": (link_id, "applied")}
    assert links_at(rig, "now") == {}
    graph = rig.run("graph", "--at", made, "--format=json").json
    assert (graph["time"], graph["commit"], graph["source"]) == (made, first, "history")
    table = rig.cloud.ids["route_table:alder-0"]
    assert graph["links"][0]["requester_routes"] == {table: ["10.50.0.0/16"]}
    life = [("create", "alder-to-db"), ("update", "orders"), ("delete", "orders")]
    for name in ("alder-to-db", link_id, rig.cloud.ids["vpc:alder"]):
        assert deeds(rig, name) == life
    assert {call["service"] for call in rig.cloud.calls()} <= {"s3", "sts"}


def test_an_adoption_leaves_no_entry_and_is_not_taken_for_an_empty_network(rig_for):
    rig = rig_for(one_link())
    rig.apply(env={"MOORINGS_BACKEND": f"file://{rig.cwd}"})
    [link_id] = rig.cloud.links()
    before = between_updates()
    rig.run("adopt", "--live", "--yes")
    assert not [name for name in rig.backend_files() if ".history.json" in name]
    assert links_at(rig, before) == {"alder-to-db": (link_id, "uncertain")}
    assert links_at(rig, "now") == {"alder-to-db": (link_id, "applied")}
    assert "It was adopted" in rig.run("history", "--connection", link_id).out

    adopted = between_updates()
    rig.fleet.entry("alder-to-db")["name"] = "orders"
    rig.save().apply()
    assert links_at(rig, adopted) == {"orders": (link_id, "uncertain")}
    assert deeds(rig, "alder-to-db") == [("update", "orders")]
