"""Adds to moto's Cognito the calls that the provider needs, and AWS's check of scopes."""

import hashlib
from typing import Any

from moto.cognitoidp.exceptions import InvalidParameterException, ResourceNotFoundError
from moto.cognitoidp.models import CognitoIdpBackend
from moto.cognitoidp.responses import CognitoIdpResponse
from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.core.utils import utcnow

_STANDARD_SCOPES = {"aws.cognito.signin.user.admin", "email", "openid", "phone", "profile"}

_moto_create_client = CognitoIdpBackend.create_user_pool_client


def complete_user_pools() -> None:
    CognitoIdpBackend.create_user_pool_client = _create_client  # type: ignore[method-assign,assignment]
    for call in (
        *(set_ui_customization, get_ui_customization, update_resource_server),
        *(delete_resource_server, list_tags_for_resource, tag_resource, untag_resource),
    ):
        setattr(CognitoIdpResponse, call.__name__, call)


def _create_client(backend: Any, pool_id: str, has_secret: bool, config: dict[str, Any]) -> Any:
    servers = backend.describe_user_pool(pool_id).resource_servers.values()
    known = {f"{one.identifier}/{scope['ScopeName']}" for one in servers for scope in one.scopes}
    if unknown := {*config.get("AllowedOAuthScopes", ())} - known - _STANDARD_SCOPES:
        raise JsonRESTError("ScopeDoesNotExistException", f"Invalid scope: {min(unknown)}")
    return _moto_create_client(backend, pool_id, has_secret, config)


def _pool(response: Any) -> Any:
    pool_id = response._get_param("UserPoolId")
    pool_id = pool_id or response._get_param("ResourceArn").rpartition("/")[2]
    return response.backend.describe_user_pool(pool_id)


def set_ui_customization(response: Any) -> ActionResult:
    pool, given = _pool(response), response.parameters
    if not any(one.user_pool_id == pool.id for one in response.backend.user_pool_domains.values()):
        raise InvalidParameterException("There has to be an existing domain for this user pool")
    look = {"UserPoolId": pool.id, "ClientId": "ALL", "CSS": given.get("CSS")}
    look |= dict.fromkeys(("CreationDate", "LastModifiedDate"), utcnow())
    if image := given.get("ImageFile"):
        name = hashlib.sha256(image.encode()).hexdigest()
        look["ImageUrl"] = f"https://assets.example.invalid/{pool.id}/{name}.png"
    pool.look = look if image or look["CSS"] else {}
    return get_ui_customization(response)


def get_ui_customization(response: Any) -> ActionResult:
    return ActionResult({"UICustomization": getattr(_pool(response), "look", {})})


def _server(response: Any) -> Any:
    name = response._get_param("Identifier")
    if (server := _pool(response).resource_servers.get(name)) is None:
        raise ResourceNotFoundError(f"{name} does not exist in the user pool")
    return server


def update_resource_server(response: Any) -> ActionResult:
    server = _server(response)
    server.name, server.scopes = response._get_param("Name"), response._get_param("Scopes") or []
    return ActionResult({"ResourceServer": server.to_json()})


def delete_resource_server(response: Any) -> ActionResult:
    del _pool(response).resource_servers[_server(response).identifier]
    return ActionResult({})


def _tags(response: Any) -> dict[str, str]:
    tags: dict[str, str] = _pool(response).extended_config.setdefault("UserPoolTags", {})
    return tags


def list_tags_for_resource(response: Any) -> ActionResult:
    return ActionResult({"Tags": _tags(response)})


def tag_resource(response: Any) -> ActionResult:
    _tags(response).update(response._get_param("Tags"))
    return ActionResult({})


def untag_resource(response: Any) -> ActionResult:
    for key in response._get_param("TagKeys"):
        _tags(response).pop(key, None)
    return ActionResult({})
