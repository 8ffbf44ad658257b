"""Runs a program against no engine, to learn the entries that it would leave in a state.

It runs in a worker, since the Pulumi SDK keeps global state.
"""

import asyncio
import hashlib
import json
import uuid
from collections.abc import Mapping
from typing import Any

import pulumi
from google.protobuf import json_format
from pulumi.runtime import mocks, rpc
from pulumi.runtime.proto import resource_pb2

from moorings.contract.names import PROJECT, PROVIDER_PREFIX, STACK_TYPE, urn
from moorings.contract.resource import Resource, has_secret, is_archive, sealed
from moorings.contract.traces import stand_in_for
from moorings.engine.automation.jobs import Entry
from moorings.engine.program import Program


def trace(
    stack: str, program: Program, stored: Mapping[str, Resource] | None = None
) -> tuple[Entry, ...]:
    """Returns the entries in dependency order, without their unknown inputs.

    Only providers have ids. With `stored`, an input that is another resource's id or one of its
    inputs is known too: from the state, or else with a stand-in for the id.
    """
    monitor = _Monitor(stack, program.files(), stored)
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
    def __init__(
        self, stack: str, files: dict[str, bytes], stored: Mapping[str, Resource] | None
    ) -> None:
        super().__init__(_NoCloud())
        self._stored = stored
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
        own = urn(self._stack, chain, request.name)
        held = self._stored.get(own) if self._stored else None
        details = {
            "id": is_provider and (held.id if held else str(uuid.uuid4())),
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
        entry = {"urn": own, "type": request.type, "custom": request.custom}
        self.entries.append(entry | {name: value for name, value in details.items() if value})
        answer = resource_pb2.RegisterResourceResponse(urn=own, id=details["id"] or "")
        if self._stored is not None and request.custom and not is_provider:
            answer.id = held.id if held else stand_in_for(own)
            known = held.outputs if held else inputs
            answer.object.update({k: v for k, v in known.items() if not has_secret(v)})
        return answer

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
