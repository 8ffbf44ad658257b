"""Joins a Terraform schema with the Pulumi SDK's classes: both names and types of every field."""

import hashlib
import importlib
import json
import os
import pickle
import re
import threading
import typing
from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pulumi import Archive
from pulumi import _types as sdk_types

from moorings.sandbox.adapter.terraform import ProviderError, Terraform
from moorings.support.files import cache_folder

PROVIDER = "pulumi:providers:aws"

_NESTINGS = {1: "object", 2: "list", 3: "set", 4: "map", 5: "object"}
# Terraform's prefixes for the SDK modules whose own name is not the prefix.
_PREFIXES = {
    "ec2": ("ec2", "", "vpc"),
    "rds": ("rds", "db"),
    "cfg": ("config",),
    "lb": ("lb", ""),
    "vpc": ("vpc", ""),
}
_RENAMED = {"BucketReplicationConfig": "BucketReplicationConfiguration", "LoadBalancer": ""}
_RENAMED_FIELDS = {
    ("BucketWebsiteConfiguration", "routing_rule"): "routing_rules",
    ("BucketWebsiteConfiguration", "routing_rules"): "routing_rule_details",
    ("BasePathMapping", "api_id"): "rest_api",
    ("Function", "function_name"): "name",
    ("Function", "filename"): "code",
}


@dataclass(frozen=True)
class Shape:
    kind: str
    """string, number, bool, dynamic, list, set, map or object, as Terraform sees it."""
    element: "Shape | None" = None
    fields: "tuple[Field, ...]" = ()
    flattened: bool = False
    """A list of at most one item, which Pulumi shows as that item."""
    sdk_scalar: type | None = None
    is_archive: bool = False
    """A file's name, which Pulumi shows as an archive."""

    @property
    def item(self) -> "Shape":
        assert self.element is not None
        return self.element


@dataclass(frozen=True)
class Field:
    terraform: str
    pulumi: str
    shape: Shape
    in_sdk: bool
    block: bool = False
    computed: bool = False
    settable: bool = True
    required: bool = False
    sensitive: bool = False


@dataclass(frozen=True)
class Resource:
    terraform: str
    shape: Shape

    @property
    def is_sdk_v2(self) -> bool:
        """Terraform's older SDK makes `id` settable. The bridge has a half for each SDK."""
        return any(field.terraform == "id" and field.settable for field in self.shape.fields)


class Shapes:
    """Cached on disk, since reading both schemas takes seconds."""

    def __init__(self, terraform: Terraform, versions: str) -> None:
        code = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
        self._folder = cache_folder() / "shapes" / f"{versions}-{code}"
        self._terraform = terraform
        self._known: dict[str, Resource] = {}
        self._lock = threading.Lock()

    def of(self, token: str) -> Resource:
        with self._lock:
            if token not in self._known:
                path = self._folder / re.sub(r"\W", "-", token)
                if not path.exists():
                    self._folder.mkdir(parents=True, exist_ok=True)
                    partial = path.with_suffix(f".{os.getpid()}")
                    partial.write_bytes(pickle.dumps(self._join(token)))
                    partial.rename(path)
                self._known[token] = pickle.loads(path.read_bytes())
            return self._known[token]

    @cached_property
    def _schema(self) -> Any:
        return self._terraform.call("GetSchema")

    def _join(self, token: str) -> Resource:
        if token == PROVIDER:
            arguments = importlib.import_module("pulumi_aws.provider").ProviderArgs
            return Resource("aws", _block(self._schema.provider.block, arguments))
        _, path, class_name = token.split(":")
        module = path.partition("/")[0]
        names = {_squash(name): name for name in self._schema.resource_schemas}
        for prefix in _PREFIXES.get(module, (module,)):
            if name := names.get(_squash(f"aws{prefix}{_RENAMED.get(class_name, class_name)}")):
                schema = self._schema.resource_schemas[name]
                package = "lambda_" if module == "lambda" else module
                sdk_class = getattr(importlib.import_module(f"pulumi_aws.{package}"), class_name)
                return Resource(name, _block(schema.block, sdk_class))
        raise ProviderError(f"the sandbox finds no Terraform resource for {token}")


def _block(block: Any, sdk_class: Any) -> Shape:
    taken = {member.name for member in block.attributes} | {b.type_name for b in block.block_types}
    fields = []
    for attribute in block.attributes:
        name, hint = _in_sdk(attribute.name, sdk_class, taken)
        fields.append(
            Field(
                attribute.name,
                name,
                _attribute(json.loads(attribute.type), hint),
                in_sdk=hint is not None,
                computed=attribute.computed,
                settable=attribute.optional or attribute.required,
                required=attribute.required,
                sensitive=attribute.sensitive,
            )
        )
    for nested in block.block_types:
        name, hint = _in_sdk(nested.type_name, sdk_class, taken)
        kind = _NESTINGS[nested.nesting]
        shape = _block(nested.block, _element_of(hint) or hint)
        if kind != "object":
            shape = Shape(kind, shape, flattened=_is_flattened(kind, hint))
        fields.append(Field(nested.type_name, name, shape, in_sdk=hint is not None, block=True))
    return Shape("object", fields=tuple(fields))


def _attribute(cty: Any, hint: Any) -> Shape:
    if isinstance(cty, str):
        scalar = hint if hint in (str, bool, int, float) else None
        return Shape(cty, sdk_scalar=scalar, is_archive=hint is Archive)
    kind, inner = cty[0], cty[1]
    if kind != "object":
        element = _attribute(inner, _element_of(hint) or hint)
        return Shape(kind, element, flattened=_is_flattened(kind, hint))
    fields = []
    for key, member in inner.items():
        name, member_hint = _in_sdk(key, hint, set(inner))
        fields.append(Field(key, name, _attribute(member, member_hint), member_hint is not None))
    return Shape(kind, fields=tuple(fields))


def _in_sdk(name: str, sdk_class: Any, taken: set[str]) -> tuple[str, Any]:
    """The Pulumi name and the type hint of a Terraform field.

    The SDK makes lists plural, and names some references after their target alone.
    """
    if isinstance(sdk_class, type):
        hints = sdk_types._types_from_py_properties(sdk_class)
        if sdk_class.__name__.endswith("NotStatement") and name in hints:
            # The class is a standalone rule's. The bridge goes by the web ACL's own schema.
            return "statements", abc.Sequence[hints[name]]  # type: ignore[valid-type]
        by_letters = {_squash(known): known for known in hints}
        name = _RENAMED_FIELDS.get((sdk_class.__name__, name), name)
        variants = (
            f"{name}s",
            f"{name}es",
            f"{name[:-1]}ies",
            re.sub("(s|_name|_arn|_id)$", "", name),
        )
        for candidate in (name, *(variant for variant in variants if variant not in taken)):
            if found := by_letters.get(_squash(candidate)):
                return found, hints[found]
    return re.sub(r"_(.)", lambda match: match[1].upper(), name), None


def _element_of(hint: Any) -> Any:
    if typing.get_origin(hint) in (abc.Sequence, abc.Mapping):
        return sdk_types.unwrap_type(typing.get_args(hint)[-1])
    return None


def _is_flattened(kind: str, hint: Any) -> bool:
    return kind != "map" and hint is not None and typing.get_origin(hint) is not abc.Sequence


def _squash(name: str) -> str:
    return name.replace("_", "").lower()
