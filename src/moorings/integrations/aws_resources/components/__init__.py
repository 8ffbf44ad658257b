"""One Pulumi component per kind, for any Pulumi program. See docs/python.md."""

from importlib import import_module
from typing import Any

from moorings.integrations.aws_resources.kinds import BY_MODULE
from moorings.integrations.aws_resources.spec import Spec

_MODULES = {kind.component: module for module, kind in BY_MODULE.items()}
_NAMES = {kind.spec: kind.component for kind in BY_MODULE.values()}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Returns the component that a kind's descriptor names, such as `Database`."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def component_for(spec: Spec) -> Any:
    return __getattr__(_NAMES[type(spec)])
