"""The schemas of namespace files and of the files below resources/."""

from collections.abc import Mapping

from moorings.integrations.aws_resources import namespaces as aws
from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.kinds import BY_MODULE, KINDS
from moorings.integrations.cloudflare import models as cloudflare
from moorings.inventory.base import Model
from moorings.schemas.fields import IS_TRUE, YAML
from moorings.schemas.shapes import Schema, chosen_by, has, merged, or_null, with_fields, without

CLOUDFLARE_KINDS: Mapping[str, type[Model]] = {
    "zone": cloudflare.ZoneEntry,
    "worker_script": cloudflare.Script,
    "logpush_ownership_challenge": cloudflare.Challenge,
    "logpush_job": cloudflare.Job,
    "logpull_retention": cloudflare.Retention,
}

_DEFAULTS = {
    "type": "string",
    "pattern": r"^\s*/",
    "description": "The path of a file below resources/, such as /terraform/rds.yml.",
}


def namespace(views: Schema) -> Schema:
    """Returns `views` with the entries, requiring a provider's fields only where it has some."""
    cloudflare_entry = chosen_by(
        "provider", {kind: YAML.model(model) for kind, model in CLOUDFLARE_KINDS.items()}
    )
    providers: dict[str, tuple[type[Model], Schema]] = {
        "aws": (aws.Placement, _block(aws.AwsBlock, _aws_entry())),
        "cloudflare": (cloudflare.Placement, _block(cloudflare.Block, cloudflare_entry)),
    }
    block = chosen_by("provider", {name: b for name, (_, b) in providers.items()}, others=True)
    blocks = views["properties"]["externalResources"] | {"items": block}
    needs = [
        {"if": _manages(name), "then": _required_of(placement)}
        for name, (placement, _) in providers.items()
    ]
    fields = with_fields(without(views, "required"), {"externalResources": blocks})
    return fields | {"description": "A namespace, with its cloud resources.", "allOf": needs}


def resource_files() -> dict[str, Schema]:
    """Returns the schemas of each kind's `defaults` file and other files, by name."""
    # In these, `a.b` stands for `a: {b: …}`.
    dotted: Schema = {"patternProperties": {r"\.": {}}}
    found = {
        name: _layer(k.values) | dotted for name, k in KINDS.items() if "defaults" in k.values.OWN
    }
    for kind in BY_MODULE.values():
        found |= {name: YAML.model(model) for name, model in kind.files.items()}
    return {name: with_fields(schema, {"$schema": {}}) for name, schema in found.items()}


def _required_of(placement: type[Model]) -> Schema:
    for_secrets = {"if": has("vaultOnly", IS_TRUE), "else": has("cluster", {"type": "object"})}
    return {"required": YAML.model(placement)["required"], **for_secrets}


def _manages(provider: str) -> Schema:
    blocks = {"type": "array", "contains": has("provider", {"const": provider})}
    switched_on = has("managedExternalResources", IS_TRUE)
    return merged(switched_on, has("externalResources", blocks)) | {"not": has("delete", IS_TRUE)}


def _block(model: type[Model], entry: Schema) -> Schema:
    return with_fields(YAML.model(model), {"resources": {"type": "array", "items": entry}})


def _aws_entry() -> Schema:
    """Returns an entry's schema. It allows other kinds, which `unmanaged_kinds` may list."""
    cases = {name: _aws_kind(kind.values) for name, kind in KINDS.items()}
    by_kind = chosen_by("provider", cases, others=True)
    heading = without(YAML.model(aws.Heading), "description")
    unless_handed_over = {
        "if": has("managed_by_erv2", IS_TRUE),
        "else": {"allOf": by_kind.pop("allOf")},
    }
    return merged(by_kind, heading) | unless_handed_over


def _aws_kind(model: type[EntryValues]) -> Schema:
    values, own = YAML.model(model), ("identifier", *model.OWN)
    fields = {key: schema for key, schema in values["properties"].items() if key in own}
    required = [key for key in values["required"] if key in own]
    if "defaults" in own:
        overrides = _layer(model) | {"description": "Replaces keys of the `defaults` file."}
        fields |= {"defaults": _DEFAULTS, "overrides": or_null(overrides)}
        required = ["defaults"]
    common = without(YAML.model(aws.Common), "description")
    return merged({"properties": fields, "required": required}, common)


def _layer(model: type[EntryValues]) -> Schema:
    """Returns the schema of `defaults` or `overrides`. Either may leave a field to the other."""
    unused = {"doNotSuggest": True, "description": "Has no effect here: set it on the entry."}
    return with_fields(
        without(YAML.model(model), "required"), {"identifier": unused, "tags": unused}
    )
