"""A job that is retried or runs late undoes nothing, and requests merged in a row all apply."""

import subprocess

from tests.support.fleet import Fleet
from tests.support.git import Repository
from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside
from tests.support.pulumi_cloud import WRITER, pulumi_cloud


def one_account():
    fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16", owner="netops")
    fleet["alder"]["spec"]["account"] = {"$ref": "/aws/netops.yml"}
    for number, name in enumerate(("db", "cache", "queue")):
        fleet.vpc(name, "netops", f"10.5{number}.0.0/16")
    return fleet.link("alder", "db", assumeRole=None)


def linked(rig):
    return {accepter for _, _, accepter in rig.cloud.network()["peerings"]}


def reason(result, account="netops"):
    return result.stack(account)["refusal"]["reason"]


def test_a_retried_job_does_not_undo_a_rollback(rig_for, tmp_path):
    rig = rig_for(one_account())
    repository = Repository(rig.save().sandbox.inventory)
    repository.commit("Start")
    rig.apply()

    def merge(edit, plan):
        edit(rig.fleet)
        rig.save()
        commit = repository.commit(plan)
        rig.preview(f"--out={plan}", "--enable-deletion")
        return commit

    def job(commit, *options, expect=0):
        """As CI runs it: in a new clone that holds this one commit."""
        clone = tmp_path / f"job-{len(rig.transcript)}"
        repository.git("branch", clone.name, commit)
        source = repository.folder.as_uri()
        subprocess.run(
            ["git", "clone", "-q", "--depth=1", "-b", clone.name, source, clone], check=True
        )
        return rig.apply(f"--inventory={clone}", "--enable-deletion", *options, expect=expect)

    def add_cache(fleet):
        fleet.link("alder", "cache", assumeRole=None)

    added = merge(add_cache, "add")
    job(added, "--plan=add")
    assert linked(rig) == {"db", "cache"}
    reverted = merge(lambda fleet: fleet.remove("alder-to-cache"), "revert")
    job(reverted, "--plan=revert")

    for options in (["--plan=add"], []):
        said = reason(job(added, *options, expect=3))
        assert said == f"commit {added[:12]} is older than {reverted[:12]}, which has been applied"
    assert "spent" in reason(job(added, "--plan=add", "--allow-older-commit", expect=3))
    assert linked(rig) == {"db"}

    # The same change, asked for anew, has a plan of its own. Its job is slow, and a revert that
    # has nothing to change overtakes it.
    again = merge(add_cache, "again")
    nothing = merge(lambda fleet: fleet.remove("alder-to-cache"), "nothing")
    job(nothing, "--plan=nothing")
    assert "is older than" in reason(job(again, "--plan=again", expect=3))
    assert linked(rig) == {"db"}

    job(again, "--plan=again", "--allow-older-commit")
    assert linked(rig) == {"db", "cache"}
    assert job(again).statuses == {"netops": "unchanged"}
    assert "was rolled back" in reason(job(nothing, "--enable-deletion", expect=3))
    assert linked(rig) == {"db", "cache"}


def test_pulumi_cloud_keeps_the_applied_commit_in_a_tag(rig_for):
    rig = rig_for(one_account())
    repository = Repository(rig.save().sandbox.inventory)
    with pulumi_cloud() as cloud:
        rig.env |= {
            "MOORINGS_BACKEND": cloud.url,
            "MOORINGS_ORG": "acme",
            "PULUMI_ACCESS_TOKEN": WRITER,
        }
        repository.commit("Start")
        rig.apply()
        rig.fleet.link("alder", "cache", assumeRole=None)
        rig.save()
        slow = repository.commit("Add")
        repository.git("revert", "--no-edit", "HEAD")
        rig.apply()
        tag = cloud.stacks["vpc-peerings.netops"].tags["moorings:applied"]
        assert repository.git("rev-parse", "HEAD") in tag
        repository.git("checkout", slow)
        assert "is older than" in reason(rig.apply(expect=3))
    assert linked(rig) == {"db"}


def test_a_saved_plan_covers_secrets_and_is_spent_without_git(rig_for):
    def with_mode(mode):
        data = {"MODE": mode}
        shop.listed("worker")["output_format"] = {"provider": "generic-secret", "data": data}
        return rig.save()

    shop = Shop().add(
        "aws-iam-role",
        "worker",
        assume_role={"Service": "ec2.amazonaws.com"},
        output_resource_name="worker",
    )
    rig = rig_for(shop)
    started(rig)
    store = Inside(rig.sandbox.clusters["alder"], "store")
    with_mode("old").apply()
    rig.preview("--out=quiet")
    with_mode("middle").preview("--out=middle")
    with_mode("new").preview("--out=new")
    rig.apply("--plan=new")

    late = with_mode("middle").apply("--plan=middle", expect=3)
    assert "another apply has changed it" in late.stack("shop")["refusal"]["differences"][0]
    assert store.data("worker") == {"MODE": "new"}

    with_mode("old").apply()
    assert "spent" in reason(with_mode("new").apply("--plan=new", expect=3), "shop")
    assert store.data("worker") == {"MODE": "old"}

    shop.listed("worker")["output_resource_name"] = "moved"
    host = rig.sandbox.clusters["alder"].url.removeprefix("https://")
    reader = rig.read_only_env() | {
        "MOORINGS_ALLOWED_HOSTS": host,
        "MOORINGS_ALLOWED_VAULT_PATHS": "secrets",
    }
    blind = rig.save().preview(env=reader).stack("shop")["outputs"]
    assert {(o["op"], o["path"]) for o in blind if o["target"] == "kubernetes"} == {
        ("create", "alder/store/moved"),
        ("delete", "alder/store/worker"),
    }
    shop.listed("worker")["output_resource_name"] = "worker"

    store.delete("worker")
    unreviewed = with_mode("old").apply("--plan=quiet", expect=3)
    assert unreviewed.stack("shop")["refusal"]["differences"] == [
        "not reviewed: create Secret alder/store/worker (MODE)"
    ]
    assert store.secrets() == {}
