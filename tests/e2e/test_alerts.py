"""The example's alert rules, on the metrics of a real `watch` through one bad day."""

from moorings import __version__
from tests.support.alerts import Timeline, promtool
from tests.support.fleet import Fleet, account_file, cluster_file
from tests.support.git import Repository
from tests.support.watching import watching

LINK, STACK = "alder-to-orders-db", "vpc-peerings.shop"


def test_on_call_is_told_which_link_and_is_not_paged_for_a_typo(rig_for, tmp_path):
    fleet = Fleet().account("netops").account("shop").cluster("alder", "10.1.0.0/16", tables=2)
    fleet.vpc("orders-db", "shop", "10.50.0.0/16").link("alder", "orders-db")
    rig = rig_for(fleet.network("lab", "shop", "10.77.0.0/16", tags={"Name": "lab"}))
    repository, day = Repository(rig.sandbox.inventory), Timeline()
    commit = repository.commit()
    route = rig.cloud.route("alder-0", "10.50.0.0/16")

    def next_round(minutes):
        """Returns the level, code, stack and item of its warnings and errors."""
        lines = watch.lines_of(watch.fresh_round())
        text = watch.get("/metrics").text
        promtool("check", "metrics", stdin=text)
        day.scrape(text, minutes=minutes)
        keys = ("level", "code", "stack", "item")
        return [tuple(map(line.get, keys)) for line in lines if line["level"] != "info"]

    with watching(rig) as watch:
        assert next_round(minutes=70) == []
        assert watch.metric("moorings_info", commit=commit, version=__version__) == 1
        day.expect()

        stray = rig.cloud.make_link("lab", "orders-db")
        assert next_round(minutes=12) == [("warning", "link_unmanaged", None, stray)]
        day.expect(LinkUnmanaged=f"Unmanaged peering {stray} joins lab and orders-db.")
        rig.cloud.ec2("lab").delete_vpc_peering_connection(VpcPeeringConnectionId=stray)

        file = rig.file(cluster_file("alder"))
        sound = file.read_text()
        file.write_text(sound + "labels: [\n")
        commit = repository.commit()
        assert next_round(minutes=22) == [
            ("error", "invalid_syntax", STACK, LINK),
            ("warning", "link_unknown", STACK, LINK),
            ("error", None, None, None),
        ]
        assert watch.rounds[-1]["commit"] == commit
        day.expect(
            InventoryInvalid="data/clusters/alder.yml has the error invalid_syntax.",
            LinkUnknown=f"The state of link {LINK} is not known.",
        )
        file.write_text(sound)

        rig.cloud.inject({"action": "CreateRoute", "status": 403, "code": "UnauthorizedOperation"})
        rig.cloud.ec2("alder").delete_route(**route)
        assert next_round(minutes=12) == [
            ("warning", "drift_found", STACK, LINK),
            ("error", "engine_failed", STACK, LINK),
            ("warning", "link_down", STACK, LINK),
            ("error", None, None, None),
        ]
        assert watch.metric("moorings_stack_changes", op="create") == 1
        assert watch.metric("moorings_stack_drifted_resources") == 1
        day.expect(
            LinkDown=f"Link {LINK} between alder and orders-db is down.",
            RepairFailed=f"{LINK} in {STACK} was changed outside, and the repair failed.",
        )

        account = rig.file(account_file("shop"))
        free = account.read_text()
        hold = f"holds: [{{item: {LINK}, reason: Incident 7, expiration: '2999-01-01'}}]\n"
        account.write_text(free + hold)
        assert next_round(minutes=70) == []
        day.expect()
        rig.cloud.inject()
        watch.fresh_round()
        assert len(rig.cloud.network()["routes"]) == 2

        account.write_text(free)
        watch.fresh_round()
        assert next_round(minutes=2) == []
        day.expect()
        assert len(rig.cloud.network()["routes"]) == 3
        repairs = [line for line in watch.logs if line.get("code") == "drift_repaired"]
        assert [(line["level"], line["item"]) for line in repairs] == [("warning", LINK)]
    day.check(tmp_path)
