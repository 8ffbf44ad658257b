"""Gives moto's CloudFront origin access identities, and has it keep and refuse what AWS does."""

import hashlib
from copy import deepcopy
from typing import Any

from moto.cloudfront import models
from moto.cloudfront.responses import CloudFrontResponse
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, EmptyResult

_IDENTITY = "CloudFrontOriginAccessIdentity"
_CONFIG = f"{_IDENTITY}Config"
_moto_config = models.DistributionConfig.__init__
_moto_create_key = CloudFrontResponse.create_public_key
_moto_delete_distribution = CloudFrontResponse.delete_distribution


def complete_cloudfront() -> None:
    models.DistributionConfig.__init__ = _keep_config  # type: ignore[method-assign,assignment]
    for name, handler in (
        ("create_cloud_front_origin_access_identity", _create_identity),
        ("get_cloud_front_origin_access_identity", _get_identity),
        ("get_cloud_front_origin_access_identity_config", _get_identity_config),
        ("update_cloud_front_origin_access_identity", _update_identity),
        ("delete_cloud_front_origin_access_identity", _delete_identity),
        ("list_cloud_front_origin_access_identities", _list_identities),
        ("create_public_key", _create_key),
        ("get_public_key", _get_key),
        ("update_public_key", _update_key),
        ("delete_public_key", _delete_key),
        ("delete_distribution", _delete_distribution),
    ):
        setattr(CloudFrontResponse, name, handler)


def _refusal(code: str) -> ServiceException:
    error: ServiceException = type(code, (ServiceException,), {"code": code})(code)
    return error


def _keep_config(config: Any, given: dict[str, Any]) -> None:
    """moto drops functions, and fills in values that AWS does not."""
    sent = deepcopy(given)
    _moto_config(config, given)
    for name in ("DefaultCacheBehavior", "CacheBehaviors", "ViewerCertificate"):
        if name in sent:
            vars(config)[name] = sent[name]


def _identities(response: Any) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = vars(response.backend).setdefault("identities", {})
    return found


def _identity(response: Any) -> dict[str, Any]:
    if (found := _identities(response).get(response._get_param("Id"))) is None:
        raise _refusal(f"NoSuch{_IDENTITY}")
    return found


def _create_identity(response: Any) -> ActionResult:
    new_id = f"E{models.random_id()}"
    identity = _identities(response)[new_id] = {
        "Id": new_id,
        "S3CanonicalUserId": hashlib.sha384(new_id.encode()).hexdigest(),
        _CONFIG: response._get_param(_CONFIG),
    }
    return ActionResult({_IDENTITY: identity, "ETag": new_id})


def _get_identity(response: Any) -> ActionResult:
    identity = _identity(response)
    return ActionResult({_IDENTITY: identity, "ETag": identity["Id"]})


def _get_identity_config(response: Any) -> ActionResult:
    identity = _identity(response)
    return ActionResult({_CONFIG: identity[_CONFIG], "ETag": identity["Id"]})


def _update_identity(response: Any) -> ActionResult:
    _identity(response)[_CONFIG] = response._get_param(_CONFIG)
    return _get_identity(response)


def _delete_identity(response: Any) -> ActionResult:
    gone = _identity(response)["Id"]
    for distribution in response.backend.distributions.values():
        if any(o.s3_access_identity.endswith(gone) for o in distribution.Origins["Items"]):
            raise _refusal(f"{_IDENTITY}InUse")
    del _identities(response)[gone]
    return EmptyResult()


def _list_identities(response: Any) -> ActionResult:
    items = [one | {"Comment": one[_CONFIG]["Comment"]} for one in _identities(response).values()]
    page = {"Marker": "", "MaxItems": 100, "IsTruncated": False, "Quantity": len(items)}
    return ActionResult({f"{_IDENTITY}List": page | {"Items": items or None}})


def _key(response: Any) -> Any:
    if (found := response.backend.public_keys.get(response._get_param("Id"))) is None:
        raise _refusal("NoSuchPublicKey")
    return found


def _create_key(response: Any) -> ActionResult:
    config = response._get_param("PublicKeyConfig")
    if any(key.name == config["Name"] for key in response.backend.public_keys.values()):
        raise _refusal("PublicKeyAlreadyExists")
    made: Any = _moto_create_key(response)
    made.result["PublicKey"].comment = config.get("Comment", "")
    return ActionResult(made.result)


def _get_key(response: Any) -> ActionResult:
    key = _key(response)
    return ActionResult({"PublicKey": key, "ETag": key.etag})


def _update_key(response: Any) -> ActionResult:
    _key(response).comment = response._get_param("PublicKeyConfig").get("Comment", "")
    return _get_key(response)


def _delete_key(response: Any) -> ActionResult:
    gone = _key(response).id
    if any(gone in group.items for group in response.backend.key_groups.values()):
        raise _refusal("PublicKeyInUse")
    del response.backend.public_keys[gone]
    return EmptyResult()


def _delete_distribution(response: Any) -> ActionResult:
    found = response.backend.distributions.get(response._get_param("Id"))
    if found and found.Enabled:
        raise _refusal("DistributionNotDisabled")
    return _moto_delete_distribution(response)
