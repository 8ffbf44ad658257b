"""Converts values between Pulumi's and Terraform's forms, guided by a shape."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from moorings.sandbox.adapter.shapes import Field, Shape
from moorings.sandbox.adapter.terraform import UNKNOWN, ProviderError

PULUMI_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

_SIGNATURE_KEY = "4dabf18193072939515e22adb298388d"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"
_ARCHIVE = "0def7320c3a5731c473e5ecbe6d01bc7"
_ARCHIVE_PREFIX = "pulumi-asset-"
_SEQUENCES = ("list", "set")


def to_terraform(value: Any, shape: Shape) -> Any:
    if isinstance(value, dict) and value.get(_SIGNATURE_KEY) == _SECRET:
        value = value["value"]
    if value is None:
        return None
    if value == PULUMI_UNKNOWN:
        return UNKNOWN
    if shape.is_archive:
        return _file_of(value)
    if shape.kind == "object":
        return _object_to_terraform(value, shape)
    if shape.kind == "map":
        return {key: to_terraform(item, shape.item) for key, item in value.items()}
    if shape.kind in _SEQUENCES:
        return [to_terraform(item, shape.item) for item in ([value] if shape.flattened else value)]
    return _scalar(value, {"string": str, "bool": bool, "number": float}.get(shape.kind))


def _file_of(archive: dict[str, str]) -> str:
    """A copy of a zip file, named by its hash as the bridge does. Old values come with no path."""
    file = Path(tempfile.gettempdir(), _ARCHIVE_PREFIX + archive["hash"])
    if archive.get("path") and not file.exists():
        with tempfile.NamedTemporaryFile(delete=False) as partial:
            try:
                shutil.copyfile(archive["path"], partial.name)
            except OSError as error:
                raise ProviderError(f"cannot read the archive: {error}") from None
        Path(partial.name).rename(file)
    return str(file)


def _object_to_terraform(value: dict[str, Any], shape: Shape) -> dict[str, Any]:
    known = {field.pulumi for field in shape.fields}
    if strange := [key for key in value if key not in known and not key.startswith("__")]:
        raise ProviderError(f"the Terraform provider has no field for {', '.join(strange)}")
    converted = {}
    for field in shape.fields:
        member = to_terraform(value.get(field.pulumi), field.shape)
        if member is None and field.block:
            member = {"list": [], "set": [], "map": {}}.get(field.shape.kind)
        converted[field.terraform] = member
    return converted


def to_pulumi(value: Any, shape: Shape, *, inputs_only: bool = False) -> Any:
    """With `inputs_only`, what a program would have to say to get this state."""
    if value is None:
        return None
    if value == UNKNOWN:
        return PULUMI_UNKNOWN
    if shape.is_archive:
        digest = value.partition(_ARCHIVE_PREFIX)[2]
        return {_SIGNATURE_KEY: _ARCHIVE, "hash": digest} if digest else None
    if shape.kind == "object":
        members = {}
        for field in shape.fields:
            member = to_pulumi(value.get(field.terraform), field.shape, inputs_only=inputs_only)
            if inputs_only and not (field.settable and field.in_sdk and member):
                continue
            if member is not None:
                members[field.pulumi] = _as_secret(member) if field.sensitive else member
        return members
    if shape.kind == "map":
        return {k: to_pulumi(v, shape.item, inputs_only=inputs_only) for k, v in value.items()}
    if shape.kind in _SEQUENCES:
        items = [to_pulumi(item, shape.item, inputs_only=inputs_only) for item in value]
        return next(iter(items), None) if shape.flattened else items
    return _scalar(value, shape.sdk_scalar)


def refreshed(given: Any, live: Any, shape: Shape) -> Any:
    """The given inputs with the values that a refresh found, less those that it did not find."""
    if shape.is_archive:
        return given
    if isinstance(given, list) and isinstance(live, list):
        if shape.kind != "set":
            return [refreshed(*pair, shape.item) for pair in zip(given, live, strict=False)]
        unchanged = [
            old for old in given if any(refreshed(old, n, shape.item) == old for n in live)
        ]
        return unchanged if len(unchanged) == len(given) else live[: len(given)]
    if not (isinstance(given, dict) and isinstance(live, dict)) or _SIGNATURE_KEY in live:
        return live
    shape = shape.item if shape.flattened else shape
    shapes = {field.pulumi: field.shape for field in shape.fields}
    return {
        key: refreshed(value, live[key], shapes.get(key) or shape.element or shape)
        for key, value in given.items()
        if key in live
    }


def _as_secret(value: Any) -> Any:
    return value if value == PULUMI_UNKNOWN else {_SIGNATURE_KEY: _SECRET, "value": value}


def _scalar(value: Any, wanted: type | None) -> Any:
    """Some flags and numbers are text on one side only, where empty text means unset."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if wanted is None or (wanted is str) == isinstance(value, str):
        return value
    if wanted is str:
        return json.dumps(value)
    try:
        return json.loads(value) if value else None
    except ValueError:
        return value


def proposed(prior: Any, config: Any, shape: Shape) -> Any:
    """Terraform's proposed new state: the configuration, with computed values carried over."""
    if prior is None or config is None or config == UNKNOWN:
        return config
    if shape.kind == "object":
        return {
            field.terraform: _proposed_field(prior[field.terraform], config[field.terraform], field)
            for field in shape.fields
        }
    if shape.kind == "map":
        return {key: proposed(prior.get(key), item, shape.item) for key, item in config.items()}
    if shape.kind == "list":
        olds = [*prior, *[None] * len(config)]
        return [proposed(old, item, shape.item) for old, item in zip(olds, config, strict=False)]
    # A set's items have no position: an old one stands for the item that leaves it unchanged.
    return [
        next((old for old in prior if same(proposed(old, item, shape.item), old, shape.item)), item)
        for item in config
    ]


def _proposed_field(prior: Any, config: Any, field: Field) -> Any:
    if field.block:
        return proposed(prior, config, field.shape)
    return prior if config is None and field.computed else config


def same(left: Any, right: Any, shape: Shape) -> bool:
    return bool(_canonical(left, shape) == _canonical(right, shape))


def _canonical(value: Any, shape: Shape) -> Any:
    if value is None or value == UNKNOWN:
        return value
    if shape.kind == "object":
        return [_canonical(value[field.terraform], field.shape) for field in shape.fields]
    if shape.kind in _SEQUENCES:
        items = [_canonical(item, shape.item) for item in value]
        return (sorted(items, key=repr) if shape.kind == "set" else items) or None
    if shape.kind == "map":
        return sorted((key, _canonical(item, shape.item)) for key, item in value.items()) or None
    return None if value == "" else value
