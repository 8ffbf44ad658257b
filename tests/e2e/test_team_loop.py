"""From a request to its result and its history, with the example pipelines' own commands."""

import re

import pytest
import yaml

from tests.support import forges, hosting
from tests.support.fleet import Fleet, account_file, cluster_file
from tests.support.pulumi_cloud import WRITER, pulumi_cloud
from tests.support.team import Team

STACK = "vpc-peerings.netops"


@pytest.fixture
def team_on(rig_for):
    def start(forge):
        fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16", owner="netops")
        fleet["alder"]["spec"]["account"] = {"$ref": "/aws/netops.yml"}
        for number, name in enumerate(("app", "db", "cache", "queue")):
            fleet.vpc(name, "netops", f"10.5{number}.0.0/16")
        fleet.account("shop").vpc("web", "shop", "10.60.0.0/16").vpc("till", "shop", "10.61.0.0/16")
        rig = rig_for(fleet.link("alder", "db", assumeRole=None))
        rig.env |= {"MOORINGS_ALLOWED_HOSTS": "none", "MOORINGS_ALLOWED_VAULT_PATHS": "secrets"}
        return Team(rig, forge)

    return start


def joining(team, one, other):
    def change():
        name = f"{one}-to-{other}"
        file = team.rig.file(f"/peerings/{name}.yml")
        file.parent.mkdir(exist_ok=True)
        content = team.rig.fleet.copy().join(one, other).files[f"/peerings/{name}.yml"]
        file.write_text(yaml.safe_dump(content, sort_keys=False))

    return change


def rewriting(team, path, change):
    def rewrite():
        content = yaml.safe_load(team.rig.file(path).read_text())
        change(content)
        team.rig.file(path).write_text(yaml.safe_dump(content, sort_keys=False))

    return rewrite


def links(team):
    return {(one, other) for _, one, other in team.rig.cloud.network()["peerings"]}


def last_message(team):
    """The newest update's message, as the backend has stored it."""
    files = team.rig.backend_files()
    newest = max(name for name in files if name.endswith(".history.json"))
    return yaml.safe_load(files[newest])["message"]


def trailers(message, key):
    return [yaml.safe_load(value) for value in re.findall(rf"^{key}: (.*)", message, re.MULTILINE)]


def test_requests_merged_together_apply_with_the_newer_job_first(team_on):
    with forges.running(hosting.GitLab()) as gitlab:
        team = team_on(gitlab)
        team.rig.apply()
        cache = team.propose("Cache", joining(team, "app", "cache"), "first-writer")
        queue = team.propose("Queue", joining(team, "app", "queue"), "second-writer")
        for request in (cache, queue):
            assert team.preview(request).startswith("**Moorings: ready.**")
        older, newer = team.merge(cache, "first-approver"), team.merge(queue, "second-approver")

        team.apply(newer)
        assert links(team) == {("alder", "db"), ("app", "cache"), ("app", "queue")}
        message = last_message(team)
        credits = {credit["commit"]: credit for credit in trailers(message, "Credit")}
        assert credits[older] == {
            "commit": older,
            "title": "Cache",
            "authors": ["first-writer <first-writer@example.invalid>"],
            "opener": "first-writer",
            "approvers": ["first-approver"],
            "merger": "merger",
            "request": gitlab.url_of(cache),
        }
        assert {i["name"]: (i["op"], i["commits"]) for i in trailers(message, "Item")} == {
            "app-to-cache": ("create", [older[:12]]),
            "app-to-queue": ("create", [newer[:12]]),
        }
        assert trailers(message, "Approved-By") == ["second-approver"]
        plan, result = gitlab.said_on(queue)
        assert (plan[:20], result[:22]) == ("**Moorings: ready.**", "**Moorings: applied.**")
        assert result.index("+ app-to-queue") < result.index("Not from this request")
        _, told = gitlab.said_on(cache)
        assert ("+ app-to-cache" in told, "app-to-queue" in told) == (True, False)

        team.rig.cloud.forget_calls()
        assert team.apply(older).stack("netops")["already_applied"]
        assert gitlab.said_on(cache)[-1].startswith("**Moorings: already applied.**")
        team.apply(newer)
        assert gitlab.said_on(queue) == [plan, result]
        assert last_message(team) == message


def test_one_push_that_merges_two_requests_applies_the_stacks_of_both(team_on):
    with forges.running(hosting.GitHub()) as github:
        team = team_on(github)
        start = team.git("rev-parse", "HEAD")
        shop = team.propose("Shop", joining(team, "web", "till"))
        cache = team.propose("Cache", joining(team, "app", "cache"))
        team.preview(shop)
        assert "Includes earlier changes to 1 item." in team.preview(cache)
        team.merge(shop)
        team.apply(team.merge(cache), before=start)
        assert links(team) == {("alder", "db"), ("app", "cache"), ("web", "till")}
        assert [github.said_on(r)[-1][:22] for r in (shop, cache)] == ["**Moorings: applied.**"] * 2


@pytest.mark.parametrize("host", [hosting.GitLab, hosting.GitHub])
def test_a_late_job_makes_no_stack_that_a_revert_has_taken_back(team_on, host):
    with forges.running(host()) as forge:
        team = team_on(forge)
        shop = team.propose("Shop", joining(team, "web", "till"))
        team.preview(shop)
        added = team.merge(shop)
        revert = team.propose("Revert", team.rig.file("/peerings/web-to-till.yml").unlink)
        team.preview(revert)
        team.apply(team.merge(revert))
        team.apply(added)
        assert links(team) == set()
        assert forge.said_on(shop)[-1].startswith("**Moorings: overtaken by a newer commit.**")


def test_what_was_pushed_to_main_is_shown_apart_and_credited_to_its_commit(team_on):
    def add_link(cluster):
        entries = cluster["peering"]["connections"]
        entries.append(entries[0] | {"name": "pushed", "vpc": {"$ref": "/vpcs/cache.yml"}})

    def rename(cluster):
        cluster["peering"]["connections"][0]["name"] = "renamed"

    with forges.running(hosting.GitLab()) as gitlab:
        team = team_on(gitlab)
        team.rig.apply()
        rewriting(team, cluster_file("alder"), add_link)()
        pushed = team.commit("Sneak a link in", "pusher")
        refusal = team.apply(pushed, expect=3).stack("netops")["refusal"]
        assert refusal["reason"] == f"commit {pushed[:12]} has merged no request"
        assert links(team) == {("alder", "db")}

        # The request edits the same file.
        request = team.propose("Rename", rewriting(team, cluster_file("alder"), rename))
        comment = team.preview(request)
        assert "Includes earlier changes to 1 item." in comment.splitlines()[0]
        own, _, others = comment.partition("#### Not from this request")
        assert ("~ renamed (was alder-to-db)" in own, "+ pushed: alder" in own) == (True, False)
        author = "pusher <pusher@example.invalid>"
        assert f'commit {pushed[:12]} "Sneak a link in" by {author}, pushed without a' in others

        merged = team.merge(request)
        team.apply(merged)
        message = last_message(team)
        assert {i["name"]: (i.get("was"), i["commits"]) for i in trailers(message, "Item")} == {
            "pushed": (None, [pushed[:12]]),
            "renamed": ("alder-to-db", [merged[:12]]),
        }
        assert trailers(message, "Credit")[1] == {
            "commit": pushed,
            "title": "Sneak a link in",
            "authors": [author],
            "approvers": [],
        }


def test_a_rollback_and_its_approval_do_not_reach_a_later_link(team_on):
    def approving(comment):
        [block] = re.findall(r"```yaml\n(.*?)```", comment, re.DOTALL)
        printed = yaml.safe_load(block)["deletionApprovals"]

        def add(account):
            account["deletionApprovals"] = [*account.get("deletionApprovals", ()), *printed]

        return rewriting(team, account_file("netops"), add)

    def reverting(commit):
        return lambda: team.git("revert", "--no-commit", "--mainline=1", commit)

    with forges.running(hosting.GitLab()) as gitlab:
        team = team_on(gitlab)
        team.rig.apply()
        adding = team.propose("Cache", joining(team, "app", "cache"))
        team.preview(adding)
        team.apply(added := team.merge(adding))

        rollback = team.propose("Revert", reverting(added))
        refused = team.preview(rollback, expect=3)
        team.propose("Approve it", approving(refused), to=rollback)
        assert team.preview(rollback).startswith("**Moorings: ready, with deletions.**")
        team.apply(team.merge(rollback))
        team.apply(added)
        assert links(team) == {("alder", "db")}

        joining(team, "app", "cache")()
        team.commit("The link again", "writer")
        team.rig.apply()
        team.rig.file("/peerings/app-to-cache.yml").unlink()
        again = team.rig.run("apply", "--yes", "--format=markdown", expect=3).out
        assert "is older than what it names" in again
        assert links(team) == {("alder", "db"), ("app", "cache")}
        approving(again)()
        team.rig.apply()
        assert links(team) == {("alder", "db")}

        ec2, ids = team.rig.cloud.ec2("app"), team.rig.cloud.ids
        made = ec2.create_vpc_peering_connection(VpcId=ids["vpc:app"], PeerVpcId=ids["vpc:cache"])
        by_hand = made["VpcPeeringConnection"]["VpcPeeringConnectionId"]
        ec2.accept_vpc_peering_connection(VpcPeeringConnectionId=by_hand)
        joining(team, "app", "cache")()
        team.rig.run("adopt", "--live", "--item=app-to-cache")
        team.rig.file("/peerings/app-to-cache.yml").unlink()
        assert "is older than what it names" in str(team.rig.apply(expect=3))


def test_github_tells_of_a_conflict_a_failure_and_a_plan_that_no_longer_holds(team_on):
    def tagging(side):
        def tag(peering):
            peering[side]["tags"] = {side: "tagged"}

        return rewriting(team, "/peerings/app-to-cache.yml", tag)

    with forges.running(hosting.GitHub()) as github, pulumi_cloud() as cloud:
        team = team_on(github)
        team.rig.env |= {
            "MOORINGS_BACKEND": cloud.url,
            "MOORINGS_ORG": "acme",
            "PULUMI_ACCESS_TOKEN": WRITER,
            "PULUMI_CONSOLE_DOMAIN": "console.example.com",
        }
        joining(team, "app", "cache")()
        team.commit("Cache", "writer")
        team.rig.apply()
        queue = team.propose("Queue", joining(team, "app", "queue"))
        one, other = (team.propose(side, tagging(side)) for side in ("requester", "accepter"))
        for request in (queue, one, other):
            team.preview(request)
        first, second, third = (team.merge(request) for request in (queue, one, other))

        team.rig.cloud.inject({"action": "CreateRoute", "status": 403, "code": "Unauthorized"})
        team.apply(first, expect=1)
        failed = github.said_on(queue)[-1]
        assert (failed[:21], "Unauthorized" in failed) == ("**Moorings: failed.**", True)
        team.rig.cloud.inject()
        url = team.apply(first).stack("netops")["url"]
        _, result = github.said_on(queue)
        assert (result[:22], "/updates/" in url) == ("**Moorings: applied.**", True)
        assert f"Updates: [`{STACK}`]({url})." in result
        team.apply(second)

        # Neither review has seen the link with both tags.
        code = team.apply(third, expect=3).json["accept_code"]
        refused = github.said_on(other)[-1]
        assert (refused[:22], code in refused) == ("**Moorings: refused.**", True)
        assert "no longer holds" in str(team.accept(third, f"{STACK}:{'0' * 16}", expect=3))
        team.accept(third, f" `{code}`\n")
        assert [said[:22] for said in github.said_on(other)[1:]] == ["**Moorings: applied.**"]
        [update] = team.rig.run("history", "--limit=1", "--format=json").json["updates"]
        assert (update["merge_request"], update["accepted_by"]) == (github.url_of(other), "runner")
        team.rig.assert_converged()

        late = team.propose("Late", joining(team, "db", "queue"))
        assert team.preview(late).startswith("**Moorings: ready.**")
        team.rig.file("/peerings/db-to-queue.yml").write_text("# Taken.\n")
        team.commit("Take the file", "pusher")
        conflict = team.preview(late, expect=1)
        assert conflict.startswith("**Moorings: failed.**")
        assert "conflicts with main in data/peerings/db-to-queue.yml" in conflict
