"""Which plan an apply takes from a forge, and whom it names, against the forges' stand-ins."""

import json
from dataclasses import replace

import pytest

from moorings.clients.merged_requests import MergedRequests
from moorings.contract.plan import Change, ItemPlan, Plan, StackPlan
from moorings.engine.planning.plan_search import find_review
from moorings.engine.planning.reviewed import Unreviewed
from moorings.engine.planning.saved_plan import SavedPlan
from moorings.problems import Failure
from moorings.report.comment import PlanComment
from moorings.report.result_comment import ResultComments
from moorings.settings import Settings
from moorings.sources.trial_merge import check_job
from tests.support import forges, hosting
from tests.support.git import Repository

pytestmark = pytest.mark.slow


def plan_of(item, stack="vpc-peerings.netops"):
    change = Change("create", "aws:ec2/route:Route", item, "route")
    return Plan(
        (StackPlan(stack, "vpc-peerings", "a", (ItemPlan("create", item, "", (change,)),)),)
    )


class Desk:
    def __init__(self, forge, folder, monkeypatch):
        self.forge, self.folder, self._patch = forge, folder, monkeypatch
        self.repository = Repository(folder)
        self.start = self.repository.commit("Start")
        self.settings = Settings(inventory=folder)

    def previewed(self, item, request=None, *, stack="vpc-peerings.netops", **job):
        request = request or self.forge.request(item, head=item.encode().hex().ljust(40, "0"))
        url = job.pop("made_for", self.forge.url_of(request))
        saved = SavedPlan.of(plan_of(item, stack), is_partial=True, commit=None, request=url)
        self.forge.keep(request, job.pop("content", saved.model_dump_json().encode()), **job)
        return request

    def merge(self, request, commits=1):
        self.forge.merged(request, *(self.repository.commit() for _ in range(commits)))
        self.in_job(request.commits[-1])
        return request

    def in_job(self, sha, request=None):
        env = self.forge.job_env(sha, request)
        if event := env.pop("EVENT", None):
            (self.folder / ".git/event").write_text(json.dumps(event))
            env["GITHUB_EVENT_PATH"] = str(self.folder / ".git/event")
        for name, value in env.items():
            self._patch.setenv(name, value)

    def review(self):
        return find_review(self.settings, "preview")


def items_in(saved):
    return sorted(item for stack in saved.stacks.values() for item in stack.item_names)


@pytest.fixture(params=[hosting.GitLab, hosting.GitHub])
def desk(request, tmp_path, monkeypatch):
    # GitHub's client pauses between requests, as GitHub asks.
    monkeypatch.setattr("github.Requester.Requester._Requester__deferRequest", lambda *_: None)
    with forges.running(request.param()) as forge:
        yield Desk(forge, tmp_path, monkeypatch)


only_gitlab = pytest.mark.parametrize("desk", [hosting.GitLab], indirect=True)
only_github = pytest.mark.parametrize("desk", [hosting.GitHub], indirect=True)


def test_the_last_preview_before_the_merge_counts_on_any_page_and_after_a_rate_limit(desk):
    request = desk.previewed("outdated")
    desk.previewed("reviewed", request)
    reviewed = request.jobs[-1]
    for number in range(110):
        desk.previewed("decoy", request, name=f"lint-{number}", pipeline=reviewed.pipeline)
    desk.merge(request)
    desk.previewed("run again after the merge", request, pipeline=reviewed.pipeline)
    desk.forge.throttled_reads = 1
    review = desk.review()
    assert (items_in(review.plan), review.merge.base) == (["reviewed"], desk.start)
    assert desk.forge.throttled_reads == 0


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"has_succeeded": False}, "did not succeed"),
        ({"is_expired": True}, "expired"),
        ({"ended": "2030-01-01T00:00:00Z"}, "merged before its preview had finished"),
        ({"made_for": "https://example.com/pull/41"}, "for another request"),
        ({"content": b"{}"}, "not a saved plan"),
        ({"name": "own-workflow"}, "no"),
    ],
)
def test_a_plan_that_nobody_can_have_reviewed_is_not_taken(desk, job, words):
    request = desk.merge(desk.previewed("link", **job))
    review = desk.review()
    assert (type(review), review.since) == (Unreviewed, desk.start)
    assert words in review.reason.partition(f"{desk.forge.url_of(request)} has no reviewed plan")[2]


def test_an_earlier_success_does_not_stand_in_for_a_failed_preview(desk):
    desk.merge(desk.previewed("second", desk.previewed("first"), has_succeeded=False))
    assert "did not succeed" in desk.review().reason


@only_gitlab
def test_gitlab_takes_no_plan_from_a_fork_or_a_merge_train_and_joins_shards(desk):
    desk.merge(desk.previewed("forged", project=hosting.FORK))
    assert "ran in a fork" in desk.review().reason
    request = desk.previewed("one", name="preview 1/2")
    shard = {"name": "preview 2/2", "pipeline": request.jobs[0].pipeline}
    desk.previewed("two", request, stack="vpc-peerings.shop", **shard)
    desk.merge(desk.previewed("unseen", request, ref="train"))
    assert items_in(desk.review().plan) == ["one", "two"]


@only_gitlab
def test_a_job_that_starts_before_gitlab_has_finished_the_merge_asks_again(desk):
    desk.merge(desk.previewed("link"))
    desk.forge.answers_while_merging = True
    assert items_in(desk.review().plan) == ["link"]


@only_github
def test_github_takes_no_plan_from_a_workflow_that_the_request_can_edit(desk):
    desk.merge(desk.previewed("forged", desk.previewed("reviewed"), event="pull_request"))
    assert items_in(desk.review().plan) == ["reviewed"]


def test_a_push_or_a_merge_into_another_branch_has_no_review(desk):
    elsewhere = desk.previewed("link")
    elsewhere.target = "staging"
    desk.merge(elsewhere)
    assert desk.review().reason.endswith("has merged no request")


def test_an_earlier_commit_has_the_plan_of_its_own_request_or_none(desk):
    own = desk.previewed("own")
    other = desk.merge(desk.previewed("other"), commits=2)
    pushed = desk.repository.commit("Pushed")
    [failed] = desk.merge(desk.previewed("failed", has_succeeded=False)).commits
    desk.merge(own, commits=3)
    merge = desk.review().merge
    assert merge.base == failed
    assert [items_in(merge.plan_behind(commit)) for commit in other.commits] == [["other"]] * 2
    assert [*map(merge.plan_behind, (pushed, failed, own.commits[0]))] == [None] * 3


def test_approvers_are_those_whose_approval_stood_at_the_merge(desk):
    request = desk.previewed("link")
    for number in range(120):
        desk.forge.review(request, f"doubter-{number}", "CHANGES_REQUESTED")
    verdicts = [("changed-mind", "APPROVED"), ("changed-mind", "CHANGES_REQUESTED")]
    for user, verdict in (*verdicts, ("won-over", "CHANGES_REQUESTED"), ("won-over", "APPROVED")):
        desk.forge.review(request, user, verdict)
    desk.merge(request)
    desk.forge.review(request, "too-late")
    requests = MergedRequests.of_job(desk.settings)
    found = requests.behind(request.commits[0])
    assert (found.author, found.merger) == ("writer", "merger")
    assert requests.approvers(found) == ("won-over",)


def test_a_bad_token_is_an_error_and_never_a_missing_review(desk, monkeypatch):
    desk.merge(desk.previewed("link"))
    [name] = [n for n, value in desk.forge.job_env("").items() if value == desk.forge.token]
    for token, code in (("not-the-right-token", "forge_failed"), ("", "no_forge_token")):
        monkeypatch.setenv(name, token)
        with pytest.raises(Failure) as raised:
            desk.review()
        [problem] = raised.value.problems
        assert (problem.code, name in problem.remedy) == (code, True)


def test_a_job_that_is_killed_leaves_no_old_verdict_and_a_retry_hides_no_result(desk):
    request = desk.merge(desk.previewed("link"))
    results = ResultComments(desk.settings, is_accepting=False)
    results.announce()
    assert desk.forge.said_on(request)[0].startswith("**Moorings: not finished.** The apply")
    [stack] = plan_of("link").stacks
    assert results.post(Plan((replace(stack, is_applied=True),))) == []
    results.announce()
    results.post(Plan((replace(stack, items=(), is_applied_already=True),)))
    [said] = desk.forge.said_on(request)
    assert (said[:22], "+ link" in said) == ("**Moorings: applied.**", True)

    request = desk.forge.request("Open", head="ab" * 20)
    desk.in_job(request.head, request)
    PlanComment(desk.settings).post(plan_of("link"))
    PlanComment(desk.settings).announce()
    [said] = desk.forge.said_on(request)
    assert ("ready" in said, f"preview of commit `{request.head[:12]}`" in said) == (False, True)


@only_gitlab
def test_a_trial_merge_is_made_only_in_a_request_of_the_target_project(desk, monkeypatch):
    with pytest.raises(Failure, match="needs the checkout"):
        check_job(desk.settings)
    desk.in_job(desk.start, desk.forge.request("Open"))
    assert check_job(desk.settings)[0].branch == "main"
    with pytest.raises(Failure, match="is open"):
        desk.review()
    monkeypatch.setenv("CI_PROJECT_ID", str(hosting.FORK))
    with pytest.raises(Failure, match="fork"):
        check_job(desk.settings)
