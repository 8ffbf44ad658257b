"""The executor's input, in the format that qontract-reconcile writes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from moorings.problems import Failure
from moorings.terraform_repos.records import Record, SecretRecord


def work_list(records: Iterable[Record], *, dry_run: bool) -> dict[str, Any]:
    return {"dry_run": dry_run, "repos": [_item(record) for record in records]}


def as_text(document: dict[str, Any]) -> str:
    # Through JSON, for plain strings: the parser has a subclass of its own.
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
