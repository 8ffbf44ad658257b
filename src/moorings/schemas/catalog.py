"""Every schema, by the path of its file."""

import importlib
from collections import defaultdict
from typing import Any

from moorings.integrations.cloudflare import models as cloudflare
from moorings.inventory.base import File, Model
from moorings.inventory.models import NAMESPACE, TERRAFORM_STATE
from moorings.schemas import namespaces
from moorings.schemas.fields import TOML, YAML
from moorings.schemas.shapes import Schema, chosen_by, has, merged, with_fields, without
from moorings.settings import Settings
from moorings.terraform_repos import declared

ANY_FILE = "inventory.json"
SETTINGS_FILE = "moorings.json"

_DRAFT = "http://json-schema.org/draft-07/schema#"
# Where two models read one field, the earlier one's type counts: keep the lenient ones first.
_MODULES_WITH_FILES = (
    "inventory.models",
    "vpcs.entries",
    "vpcs.peering_file",
    "flows.file",
    "integrations.cloudflare.models",
    "integrations.namespaces",
    "integrations.aws_resources.namespaces",
    "integrations.aws_resources.kinds.alb_values",
    "publish.clusters",
    "terraform_repos.declared",
    "terraform_repos.store",
    "state_buckets.merge_requests",
    "clients.projects",
)
_SETTINGS_WITH_OWN_SYNTAX: dict[str, Schema] = {
    "interval": {"type": ["string", "number"], "minimum": 0, "examples": ["5m"]},
    "shard": {"type": "string", "examples": ["auto", "1/4"]},
}


def all_schemas() -> dict[str, Schema]:
    kinds = {kind: _file(kind, views) for kind, views in sorted(models_by_kind().items())}
    any_file = chosen_by("$schema", {kind: {"$ref": path_of(kind)} for kind in kinds}, others=True)
    found = {
        ANY_FILE: {"title": "A file below data/", **any_file},
        SETTINGS_FILE: {"title": "moorings.toml", **_settings()},
        **{path_of(kind): {"title": kind, **schema} for kind, schema in kinds.items()},
        **{
            f"resources/{name}.json": {"title": f"A {name} file below resources/", **schema}
            for name, schema in namespaces.resource_files().items()
        },
    }
    return {path: {"$schema": _DRAFT, **schema} for path, schema in found.items()}


def path_of(kind: str) -> str:
    return f"{kind.removeprefix('/').removesuffix('.yml')}.json"


def models_by_kind() -> dict[str, list[type[Model]]]:
    """Returns the models that read each kind of file. Each integration has its own."""
    found: dict[str, list[type[Model]]] = defaultdict(list)
    for name in _MODULES_WITH_FILES:
        module = importlib.import_module(f"moorings.{name}")
        for model in filter(_is_file_model, vars(module).values()):
            if model.__module__ == module.__name__:
                found[model.KIND].append(model)
    found[TERRAFORM_STATE] += [declared.StateKeys, cloudflare.StateKeys]
    return dict(found)


def _is_file_model(value: Any) -> bool:
    return isinstance(value, type) and File in value.__mro__ and hasattr(value, "KIND")


def _file(kind: str, views: list[type[Model]]) -> Schema:
    fields = merged(*map(YAML.model, views))
    if kind == NAMESPACE:
        fields = namespaces.namespace(fields)
    return merged(has("$schema", {"const": kind}), fields)


def _settings() -> Schema:
    schema = with_fields(without(TOML.model(Settings), "description"), _SETTINGS_WITH_OWN_SYNTAX)
    # As patterns, so that editors accept these spellings and do not offer them.
    hyphenated = {
        f"^{name.replace('_', '[_-]')}$": field
        for name, field in schema["properties"].items()
        if "_" in name
    }
    secrets = {"type": "object", "description": "Secrets, for an inventory with `vault: false`."}
    return schema | {"patternProperties": hyphenated, "additionalProperties": secrets}
