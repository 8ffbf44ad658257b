"""What moto lacks of load balancing: trust stores, mutual authentication and targets' zones."""

import uuid
from collections import defaultdict
from typing import Any

from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, EmptyResult
from moto.elbv2.models import ELBv2Backend, FakeTargetGroup
from moto.elbv2.responses import ELBV2Response
from moto.s3.models import s3_backends

_moto_create_listener = ELBV2Response.create_listener
_moto_modify_listener = ELBV2Response.modify_listener
_moto_register = FakeTargetGroup.register
_moto_resource = ELBv2Backend._get_resource_by_arn

_stores: dict[ELBv2Backend, dict[str, dict[str, Any]]] = defaultdict(dict)


def complete_balancers() -> None:
    for owner, name, replacement in (
        (ELBV2Response, "create_listener", lambda r: _with_mutual(r, _moto_create_listener)),
        (ELBV2Response, "modify_listener", lambda r: _with_mutual(r, _moto_modify_listener)),
        (ELBV2Response, "create_trust_store", _create_store),
        (ELBV2Response, "describe_trust_stores", _describe_stores),
        (ELBV2Response, "modify_trust_store", _modify_store),
        (ELBV2Response, "describe_trust_store_associations", _describe_associations),
        (ELBV2Response, "delete_trust_store", _delete_store),
        (ELBV2Response, "describe_target_health", _describe_health),
        (FakeTargetGroup, "register", _register),
        (ELBv2Backend, "_get_resource_by_arn", _resource),
    ):
        setattr(owner, name, replacement)


def _with_mutual(response: Any, moto_call: Any) -> Any:
    asked = response._get_param("MutualAuthentication")
    if asked and asked["Mode"] == "verify":
        _store(response.elbv2_backend, asked.get("TrustStoreArn"))
        asked = {
            "IgnoreClientCertificateExpiry": False,
            "AdvertiseTrustStoreCaNames": "off",
        } | asked
    answer = moto_call(response)
    [listener] = answer.result["Listeners"]
    if listener.protocol == "HTTPS":
        earlier = getattr(listener, "mutual_authentication", {"Mode": "off"})
        listener.mutual_authentication = asked or earlier
    return answer


def _store(backend: Any, arn: str | None) -> dict[str, Any]:
    if arn not in _stores[backend]:
        raise ServiceException("TrustStoreNotFound", "The specified trust store does not exist.")
    return _stores[backend][arn]


def _resource(backend: Any, arn: str) -> Any:
    return _store(backend, arn) if ":truststore/" in arn else _moto_resource(backend, arn)


def _require_bundle(response: Any) -> None:
    s3 = s3_backends[response.current_account][response.partition]
    bucket = s3.buckets.get(response._get_param("CaCertificatesBundleS3Bucket"))
    if not (bucket and response._get_param("CaCertificatesBundleS3Key") in bucket.keys):
        raise ServiceException("CaCertificatesBundleNotFound", "The bundle does not exist.")


def _create_store(response: Any) -> ActionResult:
    backend, name = response.elbv2_backend, response._get_param("Name")
    if any(store["Name"] == name for store in _stores[backend].values()):
        raise ServiceException("DuplicateTrustStoreName", f"{name} exists already.")
    _require_bundle(response)
    place = f"{backend.partition}:elasticloadbalancing:{backend.region_name}:{backend.account_id}"
    arn = f"arn:{place}:truststore/{name}/{uuid.uuid4().hex[:16]}"
    _stores[backend][arn] = {"Name": name, "TrustStoreArn": arn, "Status": "ACTIVE"}
    backend.tagging_service.tag_resource(arn, response._get_param("Tags", []))
    return ActionResult({"TrustStores": [_stores[backend][arn]]})


def _describe_stores(response: Any) -> ActionResult:
    backend = response.elbv2_backend
    by_name = {store["Name"]: arn for arn, store in _stores[backend].items()}
    named = [by_name.get(name) for name in response._get_param("Names", [])]
    arns = response._get_param("TrustStoreArns") or named or by_name.values()
    return ActionResult({"TrustStores": [_store(backend, arn) for arn in arns]})


def _modify_store(response: Any) -> ActionResult:
    store = _store(response.elbv2_backend, response._get_param("TrustStoreArn"))
    _require_bundle(response)
    return ActionResult({"TrustStores": [store]})


def _users(response: Any) -> list[str]:
    backend = response.elbv2_backend
    arn = _store(backend, response._get_param("TrustStoreArn"))["TrustStoreArn"]
    return [
        listener.arn
        for balancer in backend.load_balancers.values()
        for listener in balancer.listeners.values()
        if getattr(listener, "mutual_authentication", {}).get("TrustStoreArn") == arn
    ]


def _describe_associations(response: Any) -> ActionResult:
    return ActionResult({"TrustStoreAssociations": [{"ResourceArn": a} for a in _users(response)]})


def _delete_store(response: Any) -> ActionResult:
    if _users(response):
        raise ServiceException("TrustStoreInUse", "A listener uses the trust store.")
    del _stores[response.elbv2_backend][response._get_param("TrustStoreArn")]
    return EmptyResult()


def _register(group: Any, targets: list[dict[str, Any]]) -> None:
    _moto_register(group, targets)
    for target in (target for target in targets if target.get("AvailabilityZone")):
        group.targets[target["Id"]]["AvailabilityZone"] = target["AvailabilityZone"]


def _describe_health(response: Any) -> ActionResult:
    backend, arn = response.elbv2_backend, response._get_param("TargetGroupArn")
    found = backend.describe_target_health(arn, response._get_param("Targets", []))
    registered = backend.target_groups[arn].targets
    listed = [
        {
            "Target": registered.get(one.instance_id, one.target),
            "HealthCheckPort": one.health_check_port,
            "TargetHealth": one.target_health,
        }
        for one in found
    ]
    return ActionResult({"TargetHealthDescriptions": listed})
