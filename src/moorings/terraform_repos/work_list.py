"""The work: as the executor's input, in qontract-reconcile's format, and as a comment's links."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from moorings.clients.comment import Comment
from moorings.problems import Failure
from moorings.support.markdown import code
from moorings.terraform_repos.compare import Work
from moorings.terraform_repos.records import Record, SecretRecord

_HEADING = "tf-repo diffs:"
_CUT = "- and more, which the job's log lists"


def work_list(records: Iterable[Record], *, dry_run: bool) -> dict[str, Any]:
    return {"dry_run": dry_run, "repos": [_item(record) for record in records]}


def as_text(document: dict[str, Any]) -> str:
    # Through JSON, for plain strings: the parser has subclasses of its own.
    plain = json.loads(json.dumps(document))
    return yaml.safe_dump(plain, explicit_start=True).removesuffix("\n")


def discard(path: Path) -> None:
    """Removes an earlier run's work list, so that it is not executed again if this run fails."""
    try:
        if path.is_file() and path.is_symlink():
            path.write_bytes(b"")
        elif path.is_file():
            path.unlink()
    except OSError as error:
        message = f"cannot remove {path}: {error.strerror}"
        raise Failure.of("unwritable_file", message, "Check --output-file.") from error


def _item(record: Record) -> dict[str, Any]:
    bucket, region, key = record.account.state_location
    variables = record.variables
    return {
        "aws_creds": _secret(record.account.automation_token),
        "bucket": bucket,
        "bucket_path": key,
        "delete": bool(record.delete),
        "name": record.name,
        "project_path": record.project_path,
        "ref": record.ref,
        "region": region,
        "repository": record.repository,
        "require_fips": bool(record.require_fips),
        "tf_version": record.tf_version,
        "variables": {"inputs": _secret(variables.inputs), "outputs": _secret(variables.outputs)}
        if variables
        else None,
    }


def _secret(secret: SecretRecord | None) -> dict[str, Any] | None:
    if secret is None:
        return None
    return {**secret.model_dump(exclude={"format"}), "q_format": secret.format}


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
