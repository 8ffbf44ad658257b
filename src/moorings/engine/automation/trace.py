"""Runs a program against no engine, to learn the entries that it would leave in a state.

It needs a process of its own, since the Pulumi SDK keeps global state.
"""

import asyncio
import hashlib
import json
import uuid
from typing import Any

import pulumi
from google.protobuf import json_format
from pulumi.runtime import mocks, rpc
from pulumi.runtime.proto import resource_pb2

from moorings.contract.names import PROJECT, PROVIDER_PREFIX, STACK_TYPE, urn
from moorings.contract.resource import is_archive, sealed
from moorings.engine.automation.jobs import Entry
from moorings.engine.program import Program


def trace(stack: str, program: Program) -> tuple[Entry, ...]:
    """Returns the entries in dependency order. Only providers have ids, and no input is unknown."""
    monitor = _Monitor(stack, program.files())
    with asyncio.Runner() as runner:
        runner.get_loop()
        mocks.set_mocks(monitor.mocks, PROJECT, stack, preview=True, monitor=monitor)
        pulumi.runtime.test(program.run)()  # type: ignore[no-untyped-call]
    return tuple(monitor.entries)


class _NoCloud(mocks.Mocks):
    def call(self, args: mocks.MockCallArgs) -> Any:
        raise pulumi.RunError(f"a program may make no lookup, and this one calls {args.token}")

    def new_resource(self, args: mocks.MockResourceArgs) -> Any:
        return None, {}


class _Monitor(mocks.MockMonitor):
    def __init__(self, stack: str, files: dict[str, bytes]) -> None:
        super().__init__(_NoCloud())
        self.entries: list[Entry] = []
        self._stack = stack
        self._files = files

    def RegisterResource(self, request: Any) -> Any:
        chain = request.parent.split("::")[2] if request.parent else STACK_TYPE
        chain = request.type if chain == STACK_TYPE else f"{chain}${request.type}"
        is_provider = request.type.startswith(PROVIDER_PREFIX)
        inputs = {
            name: self._with_hash(_as_stored(value))
            for name, value in json_format.MessageToDict(request.object).items()
            if rpc.UNKNOWN not in json.dumps(value)
        }
        if is_provider and request.version:
            inputs["version"] = request.version
        details = {
            "id": is_provider and str(uuid.uuid4()),
            "parent": request.parent,
            "provider": request.custom and request.provider,
            "inputs": inputs,
            "outputs": is_provider and inputs,
            "dependencies": sorted(request.dependencies),
            "propertyDependencies": {
                name: sorted(found.urns)
                for name, found in request.propertyDependencies.items()
                if found.urns
            },
            "additionalSecretOutputs": list(request.additionalSecretOutputs),
            "deletedWith": request.deletedWith,
            "retainOnDelete": request.retainOnDelete,
        }
        own = urn(self._stack, chain, request.name)
        entry = {"urn": own, "type": request.type, "custom": request.custom}
        self.entries.append(entry | {name: value for name, value in details.items() if value})
        return resource_pb2.RegisterResourceResponse(urn=own, id=details["id"] or "")

    def _with_hash(self, value: Any) -> Any:
        """Adds to an archive the hash by which the engine compares it: that of a zip file."""
        if is_archive(value) and (content := self._files.get(value.get("path"))):
            return value | {"hash": hashlib.sha256(content).hexdigest()}
        return value


def _as_stored(value: Any) -> Any:
    if rpc.is_rpc_secret(value):
        return sealed(value["value"])
    if isinstance(value, dict):
        return {name: _as_stored(part) for name, part in value.items()}
    return [_as_stored(part) for part in value] if isinstance(value, list) else value
