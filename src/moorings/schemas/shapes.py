"""Ways to combine schemas, in draft 7, which editors know best."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]


def any_of(choices: Iterable[Schema]) -> Schema:
    flat = [
        member
        for choice in choices
        for member in (choice["anyOf"] if choice.keys() == {"anyOf"} else [choice])
    ]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def or_null(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    if "enum" in schema:
        return schema | {"enum": [*schema["enum"], None]}
    if (types := schema.get("type")) is None:
        return schema
    return schema | {"type": [*([types] if isinstance(types, str) else types), "null"]}


def merged(first: Schema, *others: Schema) -> Schema:
    """Merges several schemas of one mapping. Where two have a field, the earlier one's counts."""
    result = dict(first)
    for other in others:
        result = other | result
        own = result["properties"]
        result["properties"] = own | {k: v for k, v in other["properties"].items() if k not in own}
        if required := [*result.get("required", ()), *other.get("required", ())]:
            result["required"] = list(dict.fromkeys(required))
    return result


def without(schema: Schema, *keywords: str) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def with_fields(schema: Schema, fields: Mapping[str, Schema]) -> Schema:
    return schema | {"properties": schema["properties"] | dict(fields)}


def has(key: str, value: Schema) -> Schema:
    return {"properties": {key: value}, "required": [key]}


def chosen_by(key: str, cases: Mapping[str, Schema], *, others: bool = False) -> Schema:
    """Returns the schema of a mapping whose `key` picks its case. `others` allows more values."""
    # Unlike `oneOf`, this makes editors complete and check only the case that was picked.
    names = {"type": "string", "examples": list(cases)} if others else {"enum": list(cases)}
    branches = [
        {"if": has(key, _exactly(name)), "then": _apart_from(key, case)}
        for name, case in cases.items()
        if case
    ]
    return {"type": "object", **has(key, names), "allOf": branches}


def _exactly(name: str) -> Schema:
    """Matches only `name`. While completing, yaml-language-server lets a prefix match a `const`."""
    return {"const": name, "minLength": len(name)}


def _apart_from(key: str, case: Schema) -> Schema:
    if "properties" not in case:
        return case
    return case | {"properties": without(case["properties"], key)}
