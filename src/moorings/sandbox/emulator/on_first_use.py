"""Completes the services that are slow to import when they get their first call."""

from importlib import import_module
from typing import Any

from moto.moto_server.werkzeug_app import create_backend_app

_MODULES = {"apigateway": "rest_apis", "cognitoidp": "user_pools"}


def completed_app(service: Any) -> Any:
    """Returns moto's application for a service. moto asks once for each."""
    if name := _MODULES.get(service):
        getattr(import_module(f"{__package__}.{name}"), f"complete_{name}")()
    return create_backend_app(service)
