"""One Pulumi component per kind, for any Pulumi program. See docs/python.md."""

from importlib import import_module
from typing import Any

from moorings.integrations.aws_resources.kinds import BY_MODULE
from moorings.integrations.aws_resources.spec import Spec

_NAMES = {kind.spec: kind.spec.__name__.removesuffix("Spec") for kind in BY_MODULE.values()}
_MODULES = {_NAMES[kind.spec]: module for module, kind in BY_MODULE.items()}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Returns the component of a kind, such as `Database` for the one with `DatabaseSpec`."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def component_for(spec: Spec) -> Any:
    return __getattr__(_NAMES[type(spec)])
