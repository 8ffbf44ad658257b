"""What `enableDeletion` and its like cannot do, and how a plan says where its consent is from."""

from tests.support import forges
from tests.support.fleet import Fleet, account_file
from tests.support.git import Repository

ALL = {"db", "cache", "queue"}


def test_standing_consent_neither_empties_a_stack_nor_comes_from_the_request(rig_for):
    fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16", owner="netops")
    fleet["alder"]["spec"]["account"] = {"$ref": "/aws/netops.yml"}
    for number, name in enumerate(sorted(ALL)):
        fleet.vpc(name, "netops", f"10.5{number}.0.0/16").link("alder", name, assumeRole=None)
    rig = rig_for(fleet)
    repository = Repository(rig.save().sandbox.inventory)
    base = repository.commit()
    rig.apply()

    def linked():
        return {accepter for _, _, accepter in rig.cloud.network()["peerings"]}

    def reason(result):
        return result.stack("netops")["refusal"]["reason"]

    fleet.remove("alder-to-queue")["netops"]["enableDeletion"] = True
    rig.save()
    with forges.running(forges.GitLab()) as gitlab:
        job = gitlab.env | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
        assert "comes with this change" in reason(rig.preview(env=job, expect=3))
        assert "name it with --base" in reason(rig.preview(env=gitlab.env, expect=3))
        repository.commit()
        fleet.remove("alder-to-cache")
        markdown = rig.save().run("preview", "--format=markdown", "--base=main", env=gitlab.env).out
    assert "Consent comes from enableDeletion in data/aws/netops.yml:" in markdown

    fleet.remove("alder-to-db")
    assert "all that a stack holds" in reason(rig.save().apply(expect=3))

    # The account's file is gone, and with it all that referred to it.
    kept = dict(fleet.files)
    fleet.files = {account_file("other"): kept[account_file("netops")] | {"name": "other"}}
    fleet.files["/aws/netops-state.yml"] = kept["/aws/netops-state.yml"]
    logs = rig.save().run("watch", "--rounds=1", "--listen=0", "--enable-deletion").err
    assert "standing consent does not cover a stack whose account has no file" in logs
    assert linked() == ALL

    assert rig.apply("--enable-deletion").stack("netops")["consent"] == ["--enable-deletion"]
    assert linked() == set()
