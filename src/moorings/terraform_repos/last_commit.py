"""Keeps a job that is retried, or that runs late, from handing old refs to the executor."""

from moorings.context import Context
from moorings.problems import Failure
from moorings.sources import revisions
from moorings.sources.opening import checkout_of
from moorings.terraform_repos.store import RecordStore

# Beside the records and not among them, where qontract-reconcile would take it for a repo.
_KEY = "state/moorings/applied/terraform-repos"


def claim_commit(context: Context, store: RecordStore, *, may_write: bool) -> None:
    """Refuses a commit that is older than the last stored one, and stores any other."""
    folder = checkout_of(context.settings)
    if (own := revisions.own_revision(folder, context.inventory)) is None:
        return
    text = (store.objects.get(_KEY) or b"").decode(errors="replace")
    last = revisions.noted_revision(text, f"the file {_KEY} in {store.label}")
    order = revisions.order_of(own, last, folder) if last else "unknown"
    if last and order == "older" and not context.settings.allow_older_commit:
        raise Failure.of("refused", revisions.older_in_words(own, last), revisions.WAY_BACK)
    if may_write and order != "same":
        store.objects.put(_KEY, f"{own.succeeding(last, folder)}\n".encode())
