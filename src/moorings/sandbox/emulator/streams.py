"""What moto lacks of Kinesis streams, and of the mappings by which Lambda reads them."""

from typing import Any

from moto.awslambda.models import EventSourceMapping, LambdaBackend
from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.kinesis.responses import KinesisResponse

_moto_configuration = EventSourceMapping.get_configuration
_moto_create = LambdaBackend.create_event_source_mapping


def complete_streams() -> None:
    for owner, name, replacement in (
        (KinesisResponse, "list_tags_for_resource", _list_tags),
        (EventSourceMapping, "get_configuration", _configuration),
        (LambdaBackend, "create_event_source_mapping", _create_mapping),
        (LambdaBackend, "list_event_source_mappings", _list_mappings),
    ):
        setattr(owner, name, replacement)


def _list_tags(response: Any) -> ActionResult:
    stream = response.kinesis_backend.describe_stream(response._get_param("ResourceARN"), None)
    return ActionResult({"Tags": [{"Key": k, "Value": v} for k, v in stream.tags.items()]})


def _configuration(mapping: Any) -> dict[str, Any]:
    time = mapping.starting_position_timestamp
    return _moto_configuration(mapping) | ({"StartingPositionTimestamp": time} if time else {})


def _create_mapping(backend: Any, spec: dict[str, Any]) -> Any:
    if _list_mappings(backend, spec["EventSourceArn"], spec["FunctionName"]):
        raise JsonRESTError("ResourceConflictException", "The function has this mapping already")
    return _moto_create(backend, spec)


def _list_mappings(backend: Any, source: str | None, function: str | None) -> list[Any]:
    """A function may be given by its name or by its ARN."""
    name = (function or "").rpartition(":function:")[2]
    return [
        mapping
        for mapping in backend._event_source_mappings.values()
        if source in (None, "", mapping.event_source_arn)
        and name in ("", mapping.function_arn.rpartition(":function:")[2])
    ]
