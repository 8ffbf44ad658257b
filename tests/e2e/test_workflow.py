"""From a branch to the history, and the guards of a preview on a merge request."""

import json
from pathlib import Path

from werkzeug import Request, Response

from tests.support import forges
from tests.support.fleet import account_file, two_stacks
from tests.support.git import AUTHOR, Repository
from tests.support.rig import open_rig
from tests.support.servers import serving

CASES = Path(__file__).parents[1] / "cases"
NO_CREDENTIALS = dict.fromkeys(
    ("VAULT_ADDR", "VAULT_TOKEN", "PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE")
) | dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
WRITING_ROLES_REFUSED = {"action": "AssumeRole", "body": "role/network", "status": 403}


def history(rig, *arguments):
    return rig.run("history", "--format=json", *arguments).json


def test_branch_comment_edit_merge_apply_and_find_it_in_history(rig_for):
    rig = rig_for(two_stacks().remove("alder-to-birch"))
    repository = Repository(rig.save().sandbox.inventory)
    repository.commit("Link cedar to its database")
    rig.apply()
    reader = rig.read_only_env()

    with forges.running(forges.GitLab()) as gitlab:

        def review(plan, env):
            repository.commit()
            options = ("--base=main", "--comment", f"--out={plan}")
            result = rig.preview(*options, env=gitlab.env | env)
            [comment] = gitlab.ours()
            return result, comment["body"]

        repository.git("switch", "--create", "peer")
        rig.cloud.forget_calls()
        (repository.folder / "README.md").write_text("Nothing that a stack reads.\n")
        _, comment = review("empty.json", NO_CREDENTIALS)
        assert "no changes" in comment
        assert rig.cloud.calls() == []

        rig.cloud.inject(WRITING_ROLES_REFUSED)
        rig.fleet.peer("alder", "birch", "first-name")
        rig.save()
        result, comment = review("first.json", reader)
        assert "+ first-name: alder <-> birch, 3 routes, 1 rule" in comment
        assert [skipped["name"] for skipped in result.json["skipped"]] == ["vpc-peerings.shop"]

        rig.fleet.remove("first-name").peer("alder", "birch")
        rig.fleet.files[account_file("netops")]["organization"] = {"tags": {"team": "net"}}
        rig.save()
        reviewed, comment = review("plan.json", reader)
        assert ("+ alder-to-birch:" in comment, "first-name" in comment) == (True, False)
        assert "vpc_peering_connection_id" in comment
        assert reviewed.json["digest"][:12] in comment
        # Each preview first takes the old plan down.
        assert gitlab.writes() == ["POST", *["PUT"] * 5]
    assert rig.cloud.calls_beyond("peerings-preview") == set()
    rig.cloud.inject()

    repository.git("switch", "main")
    message = "Merge branch 'peer'\n\nPeer alder with birch\n\nSee merge request sre/inventory!12"
    repository.git("merge", "--no-ff", "peer", "--message", message)
    merged = repository.git("rev-parse", "HEAD")
    job = {"VAULT_TOKEN": rig.token_with("vault-apply"), "GITLAB_USER_LOGIN": "merger"}

    # The same resources under the same names, and one value that nobody reviewed.
    rig.fleet.files[account_file("netops")]["organization"]["tags"]["team"] = "other"
    refused = rig.save().apply("--plan=plan.json", "--enable-deletion", env=job, expect=3)
    assert refused.stack("netops")["refusal"]["differences"] == [
        f'alder-to-birch: {side}.tags.team was "net", is now "other"'
        for side in ("accepter", "requester")
    ]
    repository.git("checkout", "data")
    text = rig.run("apply", "--yes", "--plan=first.json", env=job, expect=3).out
    assert "not reviewed: alder-to-birch: create aws:ec2/route:Route" in text
    assert rig.cloud.writes() == []

    assert rig.apply("--plan=plan.json", env=job).statuses == {"netops": "changed"}
    assert rig.cloud.calls_beyond("peerings-apply") == set()
    assert ("alder-to-birch", "alder", "birch") in rig.cloud.network()["peerings"]
    assert rig.secret("alder/alder-to-birch")["data"]["requester_cidr_block"] == "10.1.0.0/16"
    repeated = rig.apply("--plan=plan.json").stack("netops")
    assert (repeated["already_applied"], repeated["applied"]) == (True, False)

    [update] = history(rig, "--connection=alder-to-birch")["updates"]
    assert (
        update.items()
        >= {
            "stack": "vpc-peerings.netops",
            "result": "succeeded",
            "who": "merger",
            "why": "Peer alder with birch",
            "commit": merged,
            "author": AUTHOR,
            "merge_request": forges.GitLab.request_url,
            "plan_digest": reviewed.json["digest"],
            "changes": {"create": 6},
        }.items()
    )
    assert forges.GitLab.request_url in rig.run("history", "--account=netops", "--since=1h").out
    first, second = (history(rig, "--limit=1", f"--page={page}") for page in (1, 2))
    assert (first["updates"], first["next_page"]) == ([update], 2)
    assert (second["updates"][0]["why"], second["next_page"]) == (
        "Link cedar to its database",
        None,
    )

    keys = [value for data in rig.sandbox.secrets.values() for value in data.values()]
    written = (rig.cwd / "plan.json").read_text() + comment + "".join(rig.transcript)
    assert [key for key in (*keys, reader["VAULT_TOKEN"], gitlab.token) if key in written] == []


def test_read_only_credentials_give_the_same_plan_and_cannot_apply(standing):
    reader = standing.read_only_env()
    standing.fleet.entry("alder-to-birch")["manageRoutes"] = False
    standing.fleet.entry("alder-to-birch")["name"] = "renamed"
    options = ("--account=netops", "--enable-deletion")
    usual = standing.save().preview(*options).json
    assert {change["op"] for change in usual["stacks"][0]["changes"]} == {"delete", "update"}

    standing.cloud.inject(WRITING_ROLES_REFUSED)
    assert standing.preview(*options, env=reader).json == usual
    assert standing.apply(env=reader, expect=2).codes == {"usage"}
    unlisted = reader | {"MOORINGS_READ_ONLY_ROLES": '{"*:role/other": "viewer"}'}
    assert standing.preview(env=unlisted, expect=1).codes == {"no_read_only_access"}

    buckets = reader | {"MOORINGS_BACKEND": "account-bucket"}
    buckets["MOORINGS_ALLOWED_HOSTS"] = "s3://another-state"
    assert "s3://netops-state" in standing.preview(env=buckets, expect=1).said("not_allowed")


def test_a_changed_token_url_or_secret_path_gets_no_secret():
    received = []

    @Request.application
    def listener(request):
        received.append(request.get_data(as_text=True))
        return Response(status=401)

    with open_rig(CASES / "ocm-roles") as rig, serving(listener) as elsewhere:
        ocm = rig.sandbox.built.ocm_url
        hosts = {"MOORINGS_ALLOWED_HOSTS": ocm}
        rig.run("desired", env=hosts)
        paths = {
            "MOORINGS_ALLOWED_VAULT_PATHS": ",".join(
                p for p in rig.sandbox.secrets if "ocm" not in p
            )
        }
        assert rig.preview(env=paths, expect=1).codes == {"not_allowed"}

        for path in rig.sandbox.inventory.rglob("*.yml"):
            path.write_text(path.read_text().replace(f"{ocm}/token", f"{elsewhere}/token"))
        assert elsewhere in rig.preview(env=hosts, expect=1).said("not_allowed")
        assert "as `token_url`" in rig.preview(expect=1).said("not_allowed")
        assert received == []

        rig.preview(env={"MOORINGS_ALLOWED_HOSTS": f"{ocm},{elsewhere}"}, expect=1)
        assert "client_secret=" in received[0]


def test_shards_split_whole_stacks(standing):
    def stacks(shard, **env):
        return set(standing.preview(f"--shard={shard}", env=env).statuses)

    by_index = [stacks("auto/3", JOB_COMPLETION_INDEX=str(index)) for index in range(3)]
    assert sorted(name for shard in by_index for name in shard) == ["netops", "shop"]
    assert max(map(len, by_index)) == 1


def test_a_saved_plan_with_no_changes_refuses_what_came_since(standing, tmp_path):
    plan = tmp_path / "plan.json"
    standing.preview(f"--out={plan}")
    assert json.loads(plan.read_text())["format_version"] == 2
    assert set(standing.apply(f"--plan={plan}").statuses.values()) == {"unchanged"}
    standing.fleet.remove("cedar-to-orders")
    result = standing.save().apply(f"--plan={plan}", "--enable-deletion", expect=3)
    assert result.statuses == {"netops": "unchanged", "shop": "refused"}
