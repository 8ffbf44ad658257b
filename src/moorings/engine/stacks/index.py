"""An index of the stacks in accounts' own buckets, to find one whose account's file is gone."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from moorings.clients.store import BucketUrl, Store, open_store
from moorings.context import Context
from moorings.engine.automation.backend import Backend
from moorings.inventory.identity import Login
from moorings.problems import Failure

_PREFIX = "stacks/"


class Entry(BaseModel):
    format_version: Literal[1] = 1
    stack: str
    bucket: str
    region: str
    login: Login
    is_empty: bool = False
    """It holds no resource, so nobody has to reach it any more."""


def read_index(context: Context) -> dict[str, Entry]:
    store = _store(context)
    if store is None:
        return {}
    entries = {}
    for key in store.keys(_PREFIX):
        if key.endswith(".json") and (data := store.get(key)) is not None:
            try:
                entry = Entry.model_validate_json(data)
            except ValidationError:
                message = f"cannot read {key} of the stack index at {context.settings.state_url}"
                remedy = "Upgrade Moorings if a later release wrote it; else delete it and apply."
                raise Failure.of("state_damaged", message, remedy) from None
            entries[entry.stack] = entry
    return entries


def record_in_index(context: Context, stack: str, backend: Backend, *, is_empty: bool) -> None:
    if backend.login is None or (store := _store(context)) is None:
        return
    url = BucketUrl.parse(backend.url)
    region = url.parameters["region"]
    entry = Entry(
        stack=stack, bucket=url.bucket, region=region, login=backend.login, is_empty=is_empty
    )
    key, data = f"{_PREFIX}{stack}.json", entry.model_dump_json(indent=2).encode()
    if store.get(key) != data:
        store.put(key, data)


def _store(context: Context) -> Store | None:
    url = context.settings.state_url
    return open_store(url, context.aws) if url else None
