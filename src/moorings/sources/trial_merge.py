"""Gives a request's job the files as they will be after the merge."""

from pathlib import Path

from moorings.problems import Failure
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.support import ci, git


def check_job(settings: Settings) -> tuple[ci.Job, Path]:
    """Returns the job and its checkout. It fails anywhere else, where a merge would be a shock."""
    job, folder = ci.job(), checkout_of(settings)
    if not (job and folder and ci.merge_request()):
        message = "--as-merged needs the checkout of a GitLab or GitHub request's job"
        raise Failure.of("usage", message, "Elsewhere, merge the target yourself and use --base.")
    if ci.is_in_fork():
        remedy = "A maintainer can run this pipeline in the target project."
        raise Failure.of("in_fork", "a fork's pipeline has no credentials", remedy)
    return job, folder


def merge_target(settings: Settings, plan_file: Path | None) -> str:
    """Merges the target branch in and returns its commit, or its additions would look deleted."""
    job, folder = check_job(settings)
    # GitLab fetches only the request. GitHub's checkout has every branch, and keeps no token.
    target = git.merge_branch(folder, job.branch, fetch=job.forge == "gitlab")
    if plan_file and plan_file.is_symlink():
        # The request may bring a link of that name, to have another file overwritten or kept.
        plan_file.unlink()
    return target
