"""Tells who wrote, approved and merged a commit: from git, and from the job's forge if it can."""

from pathlib import Path

from moorings.clients.merged_requests import MergedRequests
from moorings.contract.credit import Credit
from moorings.support import ci, git


def credit_by_git(folder: Path, commit: git.Landing) -> Credit:
    is_merge = len(git.parents_of(folder, commit.sha)) > 1
    is_cut_off = is_merge and not commit.parents
    return Credit(
        commit.sha,
        git.title_of(commit.message),
        () if is_cut_off else tuple(git.writers_of(folder, commit)),
        merger=commit.author if is_merge else None,
        request=ci.merged_by(commit.message),
    )


def credit_by_forge(by_git: Credit, requests: MergedRequests) -> Credit:
    """Adds the forge's facts. Anyone can write a commit's message, so they replace its claims."""
    request = requests.behind(by_git.commit)
    if request is None:
        return Credit(by_git.commit, by_git.title, by_git.authors, approvers=())
    return Credit(
        by_git.commit,
        request.title,
        by_git.authors,
        requests.approvers(request),
        request.merger or by_git.merger,
        request.url,
        request.author,
    )
