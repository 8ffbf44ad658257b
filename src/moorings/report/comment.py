"""A plan as the comment on a merge request."""

import hashlib
from contextlib import suppress

from moorings.clients.comment import Comment
from moorings.contract.plan import Plan
from moorings.engine.stacks.selection import selection_in_words
from moorings.problems import Failure, Problem
from moorings.report.plan_markdown import plan_markdown
from moorings.settings import Settings
from moorings.support import ci
from moorings.support.markdown import code, link


def topic_for(kind: str, scope: str) -> str:
    # Jobs for different stacks must not overwrite each other's deletions.
    return f"{kind}:{hashlib.sha256(scope.encode()).hexdigest()[:12]}" if scope else kind


def unfinished(work: str) -> str:
    """Returns the text that stands while a job runs, and stays if the job is killed."""
    commit = f" of commit {code(sha[:12])}" if (sha := ci.commit()) else ""
    job = link("its job", ci.job_url())
    return f"**Moorings: not finished.** The {work}{commit} has started. If this stays, see {job}."


class PlanComment:
    def __init__(self, settings: Settings) -> None:
        self._scope = selection_in_words(settings)
        self._comment = Comment(settings, topic_for("preview", self._scope))

    def announce(self) -> None:
        """Takes an earlier commit's plan down. A failure shows when the new one is posted."""
        with suppress(Failure):
            self._comment.post(unfinished("preview"))

    def post(self, plan: Plan) -> tuple[Problem, ...]:
        """Posts the plan. Returns any problems, so that the caller can still print the plan."""
        try:
            self._comment.post(plan_markdown(plan, scope=self._scope, limit=self._comment.room))
        except Failure as failure:
            return failure.problems
        return ()
