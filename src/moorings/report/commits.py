"""How a commit is written for people."""


def short_commit(commit: str) -> str:
    """Returns its first digits, and the mark of local edits if it has that."""
    return commit.removesuffix("-dirty")[:12] + "-dirty" * commit.endswith("-dirty")
