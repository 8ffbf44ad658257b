"""Which commits are behind a planned change, and who wrote, approved and merged each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Credit:
    """A commit on the main branch, with what is known of the request that it merged."""

    commit: str
    title: str
    authors: tuple[str, ...] = ()
    approvers: tuple[str, ...] | None = None
    """None if no forge could be asked."""
    merger: str | None = None
    request: str | None = None
    opener: str | None = None
    """Who opened the request. The forge vouches for that, and nobody for `authors`."""


@dataclass(frozen=True)
class Edit:
    """Where the change to an item's declaration comes from."""

    item: str
    key: str = ""
    """Empty if the item is no longer declared."""
    credits: tuple[Credit, ...] = ()
    """The newest first. A request that is not merged yet has none."""
    is_own: bool = False
    """The request that the run is for has changed it."""
    is_earlier: bool = False
    """Some of the change does not come from that request."""
    earlier: tuple[Credit, ...] = ()
    """Those of `credits` that came before the request."""
    secrets: tuple[str, ...] = ()
    """The item's Kubernetes Secret before and after the edit."""
