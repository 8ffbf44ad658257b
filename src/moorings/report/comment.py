"""A plan as the comment on a merge request."""

import hashlib

from moorings.clients.comment import Comment
from moorings.contract.plan import Plan
from moorings.engine.stacks.selection import selection_in_words
from moorings.problems import Failure, Problem
from moorings.report.plan_markdown import plan_markdown
from moorings.settings import Settings


class PlanComment:
    def __init__(self, settings: Settings) -> None:
        self._scope = selection_in_words(settings)
        # Jobs for different stacks must not overwrite each other's deletions.
        suffix = f":{hashlib.sha256(self._scope.encode()).hexdigest()[:12]}" if self._scope else ""
        self._comment = Comment(settings, f"preview{suffix}")

    def post(self, plan: Plan) -> tuple[Problem, ...]:
        """Posts the plan. Returns any problems, so that the caller can still print the plan."""
        try:
            self._comment.post(plan_markdown(plan, scope=self._scope, limit=self._comment.room))
        except Failure as failure:
            return failure.problems
        return ()
