"""The merge request's comment with a link to what changes in each repository."""

from collections.abc import Iterable
from urllib.parse import quote

from moorings.clients.comment import Comment
from moorings.support.markdown import code
from moorings.terraform_repos.compare import Work

_HEADING = "tf-repo diffs:"
_CUT = "- and more, which the job's log lists"


def show_diffs(comment: Comment, work: Iterable[Work]) -> None:
    """Posts the links, or deletes the comment if no ref changed."""
    # qontract-reconcile's comment is deleted either way.
    lines = [
        f"- {_link(item.before.repository, item.before.ref, item.repo.record.ref)}"
        for item in work
        if item.before and item.before.ref != item.repo.record.ref
    ]
    comment.remove(starting=_HEADING)
    if not lines:
        comment.remove()
        return
    text = "\n".join((_HEADING, *lines))
    if len(text.encode()) > comment.room:
        fitting = text.encode()[: comment.room - len(_CUT) - 1].rpartition(b"\n")[0]
        text = f"{fitting.decode()}\n{_CUT}"
    comment.post(text)


def _link(repository: str, old: str, new: str) -> str:
    url = f"{repository.rstrip('/').removesuffix('.git')}/compare/{old}...{new}"
    # A record may hold any text, and only a plain URL is safe outside a code span.
    is_plain = url.startswith(("https://", "http://")) and quote(url, safe=":/+") == url
    return url if is_plain else code(url)
