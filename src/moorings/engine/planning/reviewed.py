"""What people have seen of an apply's changes before it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from moorings.engine.planning.saved_plan import SavedPlan


@dataclass(frozen=True)
class Merge:
    """The place of a request on its target branch, among the others."""

    base: str | None
    """The branch just before it."""
    since: str | None
    """The branch before the job's push, which may have merged several requests."""
    plan_behind: Callable[[str], SavedPlan | None]
    """Gives the reviewed plan of the other request that brought a commit, if there is one."""
    newer_commit: Callable[[], str | None]
    """Gives the branch's newest commit that the clone has, unless that is the job's."""


@dataclass(frozen=True)
class Reviewed:
    """A saved plan."""

    plan: SavedPlan
    merge: Merge | None = None
    """Set if the plan was found for the job's commit, and not given as a file."""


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
