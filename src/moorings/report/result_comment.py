"""An apply's result as a comment on each request whose changes it was about."""

from contextlib import suppress

from moorings.clients.comment import Comment
from moorings.clients.merged_requests import MergedRequests
from moorings.contract.plan import Plan, StackPlan
from moorings.engine.stacks.selection import selection_in_words
from moorings.problems import Failure, Problem, errors_in, noted_in
from moorings.report.comment import topic_for, unfinished
from moorings.report.plan_markdown import plan_markdown
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.support import ci, git

_APPLIED = "**Moorings: applied"


class ResultComments:
    """Create it before the work, so that a job without a token fails at once."""

    def __init__(self, settings: Settings, *, is_accepting: bool) -> None:
        """A job that accepts a plan may run on a commit that has nothing to do with that plan."""
        self._settings, self._is_accepting = settings, is_accepting
        self._requests = MergedRequests.needed_by("--comment", settings)
        self._scope = selection_in_words(settings)
        # A retry rewrites its own comment, and a later commit's job adds one.
        self._topic = topic_for(f"result:{(ci.commit() or '')[:12]}", self._scope)

    def announce(self) -> None:
        with suppress(Failure):
            if (request := self._own_request()) and not self._is_accepting:
                self._on(request).post(unfinished("apply"), unless_starting=_APPLIED)

    def post(self, plan: Plan) -> list[Problem]:
        """Posts the result. Returns any problems, so that the caller can still print it."""
        problems: list[Problem] = []
        shares: dict[ci.MergeRequest, Plan] = {}
        with noted_in(problems):
            own, credited = self._own_request(), self._credited(plan)
            if own and (own in credited or not self._is_accepting):
                shares[own] = plan
            for request in credited.keys() - {own}:
                # A request that this job is for must learn of a refusal, and of the way on.
                whole = plan.accept_code and (
                    self._is_accepting or self._was_pushed(credited[request])
                )
                shares[request] = plan if whole else _share(plan, credited[request])
        for request, share in shares.items():
            with noted_in(problems):
                self._post(request, share, is_own=request == own)
        return problems

    def _post(self, request: ci.MergeRequest, plan: Plan, *, is_own: bool) -> None:
        if not (plan.stacks or is_own):
            return
        comment = self._on(request)
        ending = (
            ""
            if is_own
            else "\n\nThis is the result of a later commit's job, which had these changes too."
        )
        text = plan_markdown(
            plan, applied=True, scope=self._scope, limit=comment.room - len(ending)
        )
        # A retry that finds nothing to do has less to say than the run that did the work.
        is_news = plan.has_changes or plan.exit_code()
        comment.post(text + ending, unless_starting=None if is_news else _APPLIED)

    def _was_pushed(self, commits: set[str]) -> bool:
        """Returns whether they came with the job's push, as the requests of a merge queue do."""
        folder, before = checkout_of(self._settings), ci.commit_before_push()
        if not (folder and before):
            return False
        return not all(git.is_ancestor(folder, commit, before) for commit in commits)

    def _own_request(self) -> ci.MergeRequest | None:
        commit = ci.commit()
        return ci.merge_request() or (self._behind(commit) if commit else None)

    def _credited(self, plan: Plan) -> dict[ci.MergeRequest, set[str]]:
        """Returns the commits behind the plan, by the request that they merged."""
        commits: dict[ci.MergeRequest, set[str]] = {}
        for credit in (credit for stack in plan.stacks for credit in stack.credits):
            if credit.request and (request := self._behind(credit.commit)):
                commits.setdefault(request, set()).add(credit.commit)
        return commits

    def _behind(self, commit: str) -> ci.MergeRequest | None:
        found = self._requests.behind(commit)
        return self._requests.job.request(found.number, found.url) if found else None

    def _on(self, request: ci.MergeRequest) -> Comment:
        return Comment(self._settings, self._topic, request)


def _share(plan: Plan, commits: set[str]) -> Plan:
    """Returns what was done, or has failed, of the changes that these commits have caused."""

    def part(stack: StackPlan) -> StackPlan:
        edits = [edit for edit in stack.edits if commits & {c.commit for c in edit.credits}]
        names, secrets = {e.item for e in edits}, {path for e in edits for path in e.secrets}
        left = tuple(one for one in stack.unfinished if one.item in names)
        errors = errors_in(stack.all_problems) if left else ()
        return StackPlan(
            stack.name,
            stack.integration,
            stack.account,
            tuple(item for item in stack.items if item.name in names),
            outputs=tuple(output for output in stack.outputs if output.path in secrets),
            held=tuple(errors),
            is_applied=stack.is_applied,
            url=stack.url,
            unfinished=left,
        )

    parts = (part(stack) for stack in plan.stacks if not (stack.refusal or plan.accept_code))
    return Plan(tuple(p for p in parts if p.items or p.unfinished or p.outputs))
