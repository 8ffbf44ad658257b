"""What people have seen of an apply's changes before it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from moorings.engine.planning.saved_plan import SavedPlan


@dataclass(frozen=True)
class Reviewed:
    """A saved plan."""

    plan: SavedPlan
    beside: Sequence[SavedPlan] = ()
    """The plans of the requests that were merged after its preview, and before its own merge."""
    base: str | None = None
    """The branch just before the request's merge."""
    is_found: bool = False
    """It was found for the job's commit, so a later commit's job may have done its work."""


@dataclass(frozen=True)
class Accepted:
    """The digests of changes that an earlier run has shown, by stack."""

    digests: Mapping[str, str]


@dataclass(frozen=True)
class Unreviewed:
    """Nobody has seen the changes, so the run only shows them."""

    reason: str
    since: str | None = None
    """The branch before the push. Stacks whose inputs are as they were then are skipped."""


Review = Reviewed | Accepted | Unreviewed
