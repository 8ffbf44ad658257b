"""Where the records are kept."""

import os
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError

from moorings.allowed import require_allowed_bucket
from moorings.clients.aws import stored_keys
from moorings.clients.store import BucketStore, BucketUrl, Store, open_store
from moorings.concurrency import attempt_each
from moorings.inventory.base import File, Model
from moorings.inventory.models import SETTINGS, SecretField
from moorings.inventory.values import Region, Text
from moorings.problems import Failure
from moorings.terraform_repos.records import Record

if TYPE_CHECKING:
    from moorings.context import Context

PREFIX = "state/terraform-repo/"

_SET_STATE_URL = "Set state_url, such as to s3://bucket?region=us-east-1."


class StateBucket(Model):
    provider: Literal["s3"]
    bucket: Text
    region: Region
    credentials: SecretField


class StateSettings(File):
    KIND = SETTINGS

    state: StateBucket | None = None


class RecordStore:
    def __init__(self, context: "Context") -> None:
        url = context.settings.state_url
        self._store = open_store(url, context.aws) if url else _inventory_store(context)

    def read(self) -> dict[str, Record]:
        """All of them, by name. One that cannot be read fails the lot: it is not a new repo."""
        names = [key.removeprefix(PREFIX) for key in self._store.keys(PREFIX)]
        if not names:
            # A bucket that does not exist lists as empty, but fails a read.
            self._store.get(f"{PREFIX}.probe")
        # Not records: a folder's own marker in S3, and what a write cut short leaves in a folder.
        found = attempt_each(self._record, (n for n in names if n and not n.startswith(".")))
        if faults := [
            p for one in found.values() if isinstance(one, Failure) for p in one.problems
        ]:
            raise Failure(*faults)
        return {name: record for name, record in found.items() if isinstance(record, Record)}

    def put(self, record: Record) -> None:
        self._store.put(PREFIX + record.name, record.model_dump_json(by_alias=True).encode())

    def remove(self, name: str) -> None:
        self._store.delete(PREFIX + name)

    def _record(self, name: str) -> Record:
        data = self._store.get(PREFIX + name)
        fault = "it was removed during this run"
        try:
            if data is not None:
                record = Record.model_validate_json(data)
                if record.name == name:
                    return record
                fault = f"it is for the repo {record.name}"
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
        message = f"cannot read the record {PREFIX}{name}: {fault}"
        remedy = "Mend or restore it. If you delete it, the repo counts as new and is run again."
        raise Failure.of("state_damaged", message, remedy)


def _inventory_store(context: "Context") -> Store:
    file = context.inventory.only(StateSettings)
    state = file.state if file else None
    overriding = os.environ.get("APP_INTERFACE_STATE_BUCKET", "").strip()
    if overriding and not (state and state.bucket == overriding):
        # qontract-reconcile keeps its records there. Anywhere else, every repo would look new.
        message = f"APP_INTERFACE_STATE_BUCKET names {overriding}, and the inventory does not"
        raise Failure.of("no_state", message, _SET_STATE_URL)
    if state is None:
        message = "neither state_url nor `state` in the inventory's settings says where records are"
        raise Failure.of("no_state", message, _SET_STATE_URL)
    if context.settings.is_read_only:
        message = "a run with read-only credentials does not use the inventory's keys for records"
        raise Failure.of("no_read_only_access", message, _SET_STATE_URL, state.at("credentials"))
    require_allowed_bucket(context.settings, state.bucket, state.at("bucket"))
    path, version = state.credentials.path.strip("/"), state.credentials.version
    keys = stored_keys(context.secrets, path, version)
    url = BucketUrl(state.bucket, "", {"region": state.region})
    return BucketStore(context.aws, url, keys, f"the keys in {path}")
