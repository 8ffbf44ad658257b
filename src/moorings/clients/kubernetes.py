"""Secrets and workloads of one cluster. Importing this takes seconds, so do it only when needed."""

import copy
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial
from typing import Any, Self

import urllib3
from kubernetes import client

from moorings.clients.kubernetes_objects import (
    DENIED,
    FIELD_MANAGER,
    Conflict,
    LiveSecret,
    Pod,
    Workload,
    encoded,
)
from moorings.clients.kubernetes_rollouts import RESTARTED_AT
from moorings.clients.retries import Patience, is_transient_status
from moorings.problems import Failure, ignoring
from moorings.settings import Settings
from moorings.support.redaction import scrub

_JUMP_HOSTS = "docs/migration.md#clusters-behind-a-jump-host"
_PAGE_SIZE = 200
_LONGEST_REASON = 400
_OPENSHIFT_APPS = "apps.openshift.io"
_GROUPS = {
    "Deployment": "apps",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "DeploymentConfig": _OPENSHIFT_APPS,
}

# Kubernetes answers 403 to these too, though the token has its rights.
_OBSTACLES = {
    r"because it is being terminated": "Wait until the namespace is gone, and make it again.",
    r"(exceeded|failed|status unknown for) quota": "Raise that quota, or free some of it.",
    r"admission webhook|AdmissionPolicy": "Meet that policy, or have it exempt Moorings.",
}


class Kubernetes:
    def __init__(self, settings: Settings, url: str, token: str, *, verify: bool) -> None:
        """Connects with one request, so that a cluster that is down fails only once."""
        configuration = client.Configuration(host=url.rstrip("/"))
        configuration.verify_ssl = verify
        configuration.ssl_ca_cert = os.environ.get("SSL_CERT_FILE") or None
        # This turns redirects off too, which would carry a Secret to another host.
        configuration.retries = False
        try:
            api = client.ApiClient(configuration, "Authorization", f"Bearer {token}")
        except (ImportError, urllib3.exceptions.LocationValueError):
            # SOCKS needs a further library, and botocore could not use it even then.
            message = "the proxy that the environment names is no HTTP proxy"
            remedy = f"Set HTTPS_PROXY to an http:// URL; see {_JUMP_HOSTS}."
            raise Failure.of("cluster_unreachable", message, remedy) from None
        self._settings = settings
        self._core = client.CoreV1Api(api)
        self._objects = client.CustomObjectsApi(api)
        self._write_options: dict[str, Any] = {"field_manager": FIELD_MANAGER}
        self._retrying = Patience(settings.attempts, _is_transient)
        self._call("the first request", self._core.get_api_resources)
        self._is_openshift = cache(self._serves_deployment_configs)

    def rehearsing(self) -> Self:
        """Returns a client whose creates and patches are server-side dry runs."""
        twin = copy.copy(self)
        twin._write_options = self._write_options | {"dry_run": "All"}
        return twin

    def lacks_namespace(self, name: str) -> bool:
        """Returns whether the namespace is definitely absent, or is being deleted."""
        read = partial(self._core.read_namespace, name)
        with ignoring(DENIED):
            found = self._call(f"reading namespace {name}", read, may_lack=True)
            return found is None or "deletionTimestamp" in found["metadata"]
        return False

    def opaque_secrets(self, namespace: str, name: str | None = None) -> list[LiveSecret]:
        """Returns all, or the one of this name. Either takes the right to list, and no other."""
        selector = "type=Opaque" + (f",metadata.name={name}" if name else "")
        request = partial(self._core.list_namespaced_secret, namespace, field_selector=selector)
        return [*map(LiveSecret.parse, self._pages(f"listing Secrets in {namespace}", request))]

    def secret(self, namespace: str, name: str) -> LiveSecret | None:
        read = partial(self._core.read_namespaced_secret, name, namespace)
        found = self._call(f"reading Secret {namespace}/{name}", read, may_lack=True)
        return None if found is None else LiveSecret.parse(found)

    def create_secret(
        self, namespace: str, name: str, annotations: Mapping[str, str], data: Mapping[str, str]
    ) -> LiveSecret:
        body: Any = {
            "metadata": {"name": name, "annotations": dict(annotations)},
            "type": "Opaque",
            "data": {key: encoded(value) for key, value in data.items()},
        }
        create = partial(
            self._core.create_namespaced_secret, namespace, body, **self._write_options
        )
        what = f"creating Secret {namespace}/{name}"
        return LiveSecret.parse(self._call(what, create, hiding=data.values()))

    def edit_secret(
        self,
        seen: LiveSecret,
        annotations: Mapping[str, str | None],
        data: Mapping[str, str | None],
    ) -> LiveSecret:
        """Patches a Secret; None removes a key. Raises Conflict if it changed since `seen`."""
        body = {
            "metadata": {"resourceVersion": seen.version, "annotations": dict(annotations)},
            "data": {key: value and encoded(value) for key, value in data.items()},
        }
        patch = partial(
            self._core.patch_namespaced_secret,
            *(seen.name, seen.namespace, body),
            **self._write_options,
        )
        what = f"updating Secret {seen.namespace}/{seen.name}"
        found = self._call(what, patch, may_lack=True, hiding=[*filter(None, data.values())])
        if found is None:
            raise Conflict
        return LiveSecret.parse(found)

    def delete_secret(self, seen: LiveSecret) -> None:
        """Deletes a Secret. Raises Conflict if it has changed since `seen`."""
        body: Any = {"preconditions": {"resourceVersion": seen.version}}
        delete = partial(self._core.delete_namespaced_secret, seen.name, seen.namespace, body=body)
        self._call(f"deleting Secret {seen.namespace}/{seen.name}", delete, may_lack=True)

    def workloads(self, namespace: str) -> Iterator[Workload]:
        """Yields OpenShift's kind last, since a server of its own holds that and may be down."""
        for kind, group in _GROUPS.items():
            if group != _OPENSHIFT_APPS or self._is_openshift():
                address = _address(kind, namespace)
                request = partial(self._objects.list_namespaced_custom_object, *address)
                listed = [*self._pages(f"listing {kind}s in {namespace}", request)]
                yield from (Workload.parse(kind, raw) for raw in listed)

    def _serves_deployment_configs(self) -> bool:
        # Listing a kind that is not served would answer 403, not 404, to a narrow role.
        discover = partial(self._objects.get_api_resources, _OPENSHIFT_APPS, "v1")
        return self._call(f"asking for {_OPENSHIFT_APPS}", discover, may_lack=True) is not None

    def running_pods(self, namespace: str) -> list[Pod]:
        """Returns the running pods, or none if the token lacks the optional right to list them."""
        running = "status.phase!=Succeeded,status.phase!=Failed"
        request = partial(self._core.list_namespaced_pod, namespace, field_selector=running)
        with ignoring(DENIED):
            return [*map(Pod.parse, self._pages(f"listing pods in {namespace}", request))]
        return []

    def restart(self, workload: Workload, stamp: str) -> None:
        """Does what `kubectl rollout restart` does. Repeating a stamp changes nothing."""
        annotations = {RESTARTED_AT: stamp}
        patch = partial(
            self._objects.patch_namespaced_custom_object,
            *_address(workload.kind, workload.namespace),
            workload.name,
            {"spec": {"template": {"metadata": {"annotations": annotations}}}},
            **self._write_options,
        )
        self._call(f"restarting {workload} in {workload.namespace}", patch, may_lack=True)

    def _pages(self, what: str, request: Callable[..., Any]) -> Iterator[dict[str, Any]]:
        position = None
        while True:
            page = self._call(what, partial(request, limit=_PAGE_SIZE, _continue=position))
            yield from page["items"]
            if not (position := page["metadata"].get("continue")):
                return

    def _call(
        self,
        what: str,
        request: Callable[..., Any],
        *,
        may_lack: bool = False,
        hiding: Collection[str] = (),
    ) -> Any:
        timeout = (self._settings.timeout, self._settings.timeout)

        def send() -> Any:
            return json.loads(request(_preload_content=False, _request_timeout=timeout).data)

        try:
            return self._retrying(send)
        except client.ApiException as error:
            if error.status == 404 and may_lack:
                return None
            if error.status == 409:
                raise Conflict from None
            raise _refusal(what, error, hiding) from None
        except urllib3.exceptions.ProxyError:
            message = f"{what} failed: the proxy gave no connection to it"
            remedy = f"Check HTTPS_PROXY, NO_PROXY and any tunnel; see {_JUMP_HOSTS}."
            raise Failure.of("cluster_unreachable", message, remedy) from None
        except (urllib3.exceptions.HTTPError, json.JSONDecodeError, UnicodeDecodeError) as error:
            message = f"{what} failed: {_cause(error)}"
            remedy = "Check serverUrl and the way to it. --internal and --external select clusters."
            raise Failure.of("cluster_unreachable", message, remedy) from None


def _address(kind: str, namespace: str) -> tuple[str, str, str, str]:
    return _GROUPS[kind], "v1", namespace, f"{kind.lower()}s"


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, client.ApiException):
        return is_transient_status(error.status or 0)
    return isinstance(error, urllib3.exceptions.HTTPError)


def _cause(error: Exception) -> str:
    if isinstance(error, ValueError):
        return "the answer is not from a Kubernetes API"
    is_refused = isinstance(error, urllib3.exceptions.NewConnectionError)
    is_late = isinstance(error, urllib3.exceptions.TimeoutError) and not is_refused
    return "timed out" if is_late else "no connection"


def _refusal(what: str, error: Any, hiding: Collection[str]) -> Failure:
    try:
        reason = str(json.loads(error.body)["message"])
    except (TypeError, ValueError, KeyError):
        reason = str(error.reason)
    # An admission policy may quote what it was sent.
    for text in sorted({*hiding, *map(encoded, hiding)} - {""}, key=len, reverse=True):
        reason = reason.replace(text, "[secret]")
    message = f"{what} failed: {' '.join(scrub(reason).split())[:_LONGEST_REASON]}"
    if not error.status:
        remedy = "If a private authority signed its certificate, add that to SSL_CERT_FILE."
        return Failure.of("cluster_unreachable", message, remedy)
    for pattern, remedy in _OBSTACLES.items():
        if re.search(pattern, reason):
            return Failure.of("cluster_failed", message, remedy)
    if error.status in (401, 403):
        remedy = "Check that the token is valid and has the rights in docs/outputs.md."
        return Failure.of(DENIED, message, remedy)
    return Failure.of("cluster_failed", message, "Mend the cause, then run again.")
