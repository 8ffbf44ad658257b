"""What it takes to have a refresh read a resource of which the state has only the import id."""

from typing import Any

from moorings.contract.resource import Resource

# Else a refresh has the provider plan with the empty inputs, which crashes it on some types.
WITHOUT_DIFF = {"PULUMI_ENABLE_LEGACY_REFRESH_DIFF": "true"}

# The official plugins' note on how to rebuild their own state. It no longer fits an edited one.
_RAW_STATE_DELTA = "__pulumi_raw_state_delta"


def editable_outputs(resource: Resource) -> dict[str, Any]:
    return {name: value for name, value in resource.outputs.items() if name != _RAW_STATE_DELTA}
