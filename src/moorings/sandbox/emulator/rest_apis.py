"""Adds to moto's API Gateway the calls that the provider needs, and AWS's rules on their order."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from moto.apigateway import models, urls
from moto.apigateway.exceptions import BadRequestException, NoIntegrationDefined
from moto.apigateway.responses import APIGatewayResponse

_Backend = models.APIGatewayBackend
_NUMBERS = ("timeoutInMillis",)
_MAPS = ("requestParameters", "requestTemplates", "requestModels")
_OF_AN_INTEGRATION = {
    "cacheNamespace": "cache_namespace",
    "connectionId": "connection_id",
    "connectionType": "connection_type",
    "contentHandling": "content_handling",
    "requestParameters": "request_parameters",
    "requestTemplates": "request_templates",
    "timeoutInMillis": "timeout_in_millis",
    "uri": "uri",
}


def complete_rest_apis() -> None:
    for owner, name, wrapper in (
        (models.RestAPI, "to_dict", _with_escaped_policy),
        (models.Integration, "to_json", _with_defaults),
        (models.Account, "apply_patch_operations", _with_empty_values),
        (models.Stage, "apply_operations", _with_removed_settings),
        (APIGatewayResponse, "put_integration", _with_connection),
        (APIGatewayResponse, "get_integration", _or_not_found),
        (_Backend, "create_deployment", _needing_a_policy),
        (_Backend, "delete_deployment", _unless_in_use),
        (_Backend, "get_base_path_mapping", _even_without_any),
        (_Backend, "update_stage", _needing_a_role),
    ):
        setattr(owner, name, wrapper(getattr(owner, name)))
    for call in (get_tags, tag_resource, untag_resource, update_integration):
        setattr(APIGatewayResponse, call.__name__, call)
    urls.url_paths["{0}/tags/(?P<arn>[^/]+)/(?P<kind>[^/]+)/(?P<name>[^/]+)$"] = (
        APIGatewayResponse.dispatch
    )


_Moto = Callable[..., Any]


def _with_escaped_policy(moto: _Moto) -> _Moto:
    """AWS gives a policy as the inside of a JSON string."""
    return lambda api: moto(api) | {"policy": api.policy and json.dumps(api.policy)[1:-1]}


def _with_defaults(moto: _Moto) -> _Moto:
    defaults = {"passthroughBehavior": "WHEN_NO_MATCH", "timeoutInMillis": 29000}

    def to_json(integration: Any) -> Any:
        given = moto(integration) | {"connectionId": getattr(integration, "connection_id", None)}
        return defaults | {key: value for key, value in given.items() if value is not None}

    return to_json


def _with_empty_values(moto: _Moto) -> _Moto:
    return lambda account, operations: moto(account, [{"value": None} | op for op in operations])


def _with_removed_settings(moto: _Moto) -> _Moto:
    def apply_operations(stage: Any, operations: list[dict[str, str]]) -> Any:
        for operation in (one for one in operations if one["op"] == "remove"):
            stage.method_settings.pop(operation["path"][1:], None)
        return moto(stage, operations)

    return apply_operations


def _integration_of(response: Any) -> Any:
    api, resource, verb = response.path.split("/")[2:7:2]
    return response.backend.get_method(api, resource, verb).method_integration


def _with_connection(moto: _Moto) -> _Moto:
    def put_integration(response: Any) -> Any:
        status, headers, _ = moto(response)
        integration = _integration_of(response)
        integration.connection_id = response._get_param("connectionId")
        integration.cache_key_parameters = response._get_param("cacheKeyParameters") or []
        return status, headers, json.dumps(integration.to_json())

    return put_integration


def _or_not_found(moto: _Moto) -> _Moto:
    def get_integration(response: Any) -> Any:
        if _integration_of(response) is None:
            raise NoIntegrationDefined
        return moto(response)

    return get_integration


def update_integration(response: Any) -> str:
    integration = _integration_of(response)
    for operation in response._get_param("patchOperations") or ():
        name, _, key = operation["path"][1:].partition("/")
        if name not in _OF_AN_INTEGRATION:
            raise BadRequestException(f"Invalid patch path {operation['path']}")
        field, value = _OF_AN_INTEGRATION[name], operation.get("value")
        if name in _MAPS:
            members = (getattr(integration, field) or {}) | {key.replace("~1", "/"): value}
            value = {k: v for k, v in members.items() if v is not None}
        setattr(integration, field, int(value) if name in _NUMBERS else value)
    return json.dumps(integration.to_json())


def _needing_a_policy(moto: _Moto) -> _Moto:
    def create_deployment(backend: Any, api_id: str, *rest: Any) -> Any:
        api = backend.get_rest_api(api_id)
        if "PRIVATE" in api.endpoint_configuration["types"] and not api.policy:
            raise BadRequestException("Private REST API doesn't have a resource policy attached")
        return moto(backend, api_id, *rest)

    return create_deployment


def _unless_in_use(moto: _Moto) -> _Moto:
    def delete_deployment(backend: Any, api_id: str, deployment_id: str) -> Any:
        if any(stage.deployment_id == deployment_id for stage in backend.get_stages(api_id)):
            raise BadRequestException("Active stages pointing to this deployment must be moved")
        return moto(backend, api_id, deployment_id)

    return delete_deployment


def _even_without_any(moto: _Moto) -> _Moto:
    def get_base_path_mapping(backend: Any, domain: str, base_path: str) -> Any:
        backend.base_path_mappings.setdefault(domain, {})
        return moto(backend, domain, base_path)

    return get_base_path_mapping


def _needing_a_role(moto: _Moto) -> _Moto:
    def update_stage(backend: Any, api_id: str, name: str, operations: Any) -> Any:
        levels = {op.get("value") for op in operations if op["path"].endswith("/loglevel")}
        if levels - {"OFF"} and not backend.account.cloudwatch_role_arn:
            raise BadRequestException("CloudWatch Logs role ARN must be set in account settings")
        return moto(backend, api_id, name, operations)

    return update_stage


def _tagged(response: Any) -> Any:
    """moto knows the tags of stages alone."""
    kind, name, *below = unquote(response.path).partition("::/")[2].split("/")
    backend = response.backend
    if below:
        return backend.get_stage(name, below[-1])
    finders = {
        "restapis": backend.get_rest_api,
        "vpclinks": backend.get_vpc_link,
        "domainnames": backend.get_domain_name,
    }
    return finders[kind](name)


def get_tags(response: Any) -> str:
    return json.dumps({"tags": _tagged(response).tags or {}})


def tag_resource(response: Any) -> str:
    resource = _tagged(response)
    resource.tags = (resource.tags or {}) | response._get_param("tags")
    return "{}"


def untag_resource(response: Any) -> str:
    resource, keys = _tagged(response), response.querystring.get("tagKeys", ())
    resource.tags = {key: value for key, value in (resource.tags or {}).items() if key not in keys}
    return "{}"
