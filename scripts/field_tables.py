"""Writes the field tables of docs/aws-resources.md and docs/aws/ from the kinds' models.

Run `scripts/test -s tables`. A field's description is the docstring below it in its model.
"""

import inspect
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import BY_MODULE, KINDS
from moorings.integrations.aws_resources.namespaces import Common
from moorings.schemas.fields import YAML
from moorings.schemas.shapes import Schema

DOCS = Path(__file__).parents[1] / "docs"
SHARED_PAGE = DOCS / "aws-resources.md"

_WIDTH = 120
_TYPES = {"string": "text", "boolean": "flag", "integer": "number", "object": "mapping"}
_LAYERS = (
    (
        "defaults",
        "text",
        True,
        "The path of a file below `resources/`, with the keys further down.",
    ),
    ("overrides", "mapping", False, "Replaces keys of that file."),
)


@dataclass(frozen=True)
class Field:
    spellings: tuple[str, ...]
    type: str
    is_required: bool
    meaning: str = ""
    default: str = ""
    inner: tuple["Field", ...] = ()
    has_choices: bool = False
    form: str = ""
    """What its pattern says, which is worth a row only among the entry's own fields."""

    @property
    def name(self) -> str:
        return self.spellings[0]

    @property
    def is_plain(self) -> bool:
        """True if a row would say no more than its name does."""
        return not (self.meaning or self.default or self.inner or self.has_choices)

    def label(self, path: str = "") -> str:
        first, *others = (f"`{path}{self.name}`", *(f"`{key}`" for key in self.spellings[1:]))
        return " or ".join([f"**{first}**" if self.is_required else first, *others])


def page_of(kind: str) -> Path:
    return DOCS / "aws" / f"{kind}.md"


def up_to_date(page: Path) -> str:
    """Returns a page's text with the tables that the models give today."""
    text = page.read_text()
    if page != SHARED_PAGE:
        return _between(text, "fields", "\n\n".join(_sections(KINDS[page.stem])))
    # A field of rds, which `Common` lists only so that it is not taken for a misspelling.
    common = [f for f in fields_of(YAML.model(Common)) if f.name != "output_resource_db_name"]
    return _between(_between(text, "fields", _table(common)), "kinds", _index())


def _between(text: str, marker: str, content: str) -> str:
    start, end = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    before, _, rest = text.partition(start)
    if end not in rest:
        raise ValueError(f"the page {text.splitlines()[0]} needs the lines {start} and {end}")
    return f"{before}{start}\n\n{content}\n\n{end}{rest.partition(end)[2]}"


def _index() -> str:
    """Lists the kinds, each with what its module's docstring says after the colon."""
    rows = ["| `provider` | Builds |", "|---|---|"]
    for name, kind in sorted(KINDS.items()):
        module = inspect.getmodule(kind.spec_of)
        summary = " ".join(module.__doc__.split("\n\n")[0].split())
        what = summary.partition(": ")[2].removesuffix(".") or summary
        rows.append(f"| [`{name}`](aws/{name}.md) | {what[0].upper()}{what[1:]} |")
    return "\n".join(rows)


def own_fields(values: type[EntryValues]) -> list[Field]:
    """Returns the fields that the entry itself may set."""
    known = {key: field for field in fields_of(YAML.model(values)) for key in field.spellings}
    own = [known[key] for key in values.OWN if key in known and key not in values.IGNORED]
    if "defaults" in values.OWN:
        layers = _LAYERS[:1] if "overrides" in values.UNREAD else _LAYERS
        own = [*(Field((name,), *rest) for name, *rest in layers), *own]
    return [replace(f, meaning=f.meaning or f.form) for f in (known["identifier"], *own)]


def fields_of(schema: Schema) -> list[Field]:
    """Returns a mapping's fields. The spellings of one field share one schema."""
    properties = schema.get("properties", {})
    one_of_several = (choice for group in schema.get("allOf", ()) for choice in _forms(group))
    required = {key for part in (schema, *one_of_several) for key in part.get("required", ())}
    spellings: dict[int, list[str]] = {}
    for key, value in properties.items():
        spellings.setdefault(id(value), []).append(key)
    return [_field(keys, properties[keys[0]], keys[0] in required) for keys in spellings.values()]


def _field(keys: list[str], schema: Schema, is_required: bool) -> Field:
    form = _forms(schema)[0]
    while "items" in form:
        form = _forms(form["items"])[0]
    default, description = schema.get("default", False), schema.get("description", "")
    is_form = schema.get("patternErrorMessage", "").lower() == f"expected {description}".lower()
    return Field(
        spellings=tuple(keys),
        type=_type_of(schema),
        is_required=is_required,
        meaning="" if is_form else description,
        form=description if is_form else "",
        default="" if default is False else _code(default),
        inner=() if _is_reference(form) else tuple(fields_of(form)),
        has_choices="enum" in form,
    )


def _forms(schema: Schema) -> list[Schema]:
    """Returns the forms in which a value may be written, the usual one first."""
    if "anyOf" not in schema:
        return [schema]
    return [form for choice in schema["anyOf"] for form in _forms(choice)]


def _is_reference(form: Schema) -> bool:
    return "$ref" in form.get("properties", ())


def _type_of(schema: Schema) -> str:
    form = _forms(schema)[0]
    if "enum" in form:
        return ", ".join(_code(choice) for choice in form["enum"] if choice is not None)
    if _is_reference(form):
        return "`$ref`"
    if "items" in form:
        item = _type_of(form["items"])
        return f"list of {item}" if "`" in item else f"list of {item}s"
    types = form.get("type", "any value")
    name = types if isinstance(types, str) else types[0]
    return _TYPES.get(name, name)


def _code(value: object) -> str:
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _sections(kind: Kind) -> Iterator[str]:
    values = kind.values
    yield _wrapped(
        "The entry takes these, beside the [fields of every entry](../aws-resources.md#fields). "
        "Bold ones are required."
    )
    yield _table(own_fields(values))
    if "defaults" in values.OWN:
        elsewhere = {"identifier", *values.OWN, *values.IGNORED}
        keys = [f for f in fields_of(YAML.model(values)) if not elsewhere & {*f.spellings}]
        if keys:
            takers = "takes" if "overrides" in values.UNREAD else "and `overrides` take"
            yield from _file(f"The `defaults` file {takers}", keys)
    for name, model in _files_of(kind).items():
        yield from _file(f"The {name} file takes", fields_of(YAML.model(model)))
    for keys, result in (
        (values.IGNORED, "These have no effect, as in qontract-reconcile, and get a warning"),
        (values.LEFT_OUT, "These are not supported, and fail the entry"),
        (values.REFUSED, "These are errors, whose remedy says what to do"),
    ):
        if keys:
            yield _wrapped(f"{result}: {', '.join(map(_code, keys))}.")


def _files_of(kind: Kind) -> Mapping[str, type]:
    shared = BY_MODULE["parameter_group"].files if "parameter_group" in kind.values.OWN else {}
    return {**kind.files, **shared}


def _file(subject: str, fields: list[Field]) -> Iterator[str]:
    plain = ", ".join(field.label() for field in fields if field.is_plain)
    if rows := [field for field in fields if not field.is_plain]:
        yield f"{subject} these keys."
        yield _table(rows)
    if plain:
        yield _wrapped(f"{'Further keys are' if rows else subject} {plain}.")


def _table(fields: Sequence[Field]) -> str:
    return "\n".join(["| Field | Type | Meaning |", "|---|---|---|", *_rows(fields, "")])


def _rows(fields: Sequence[Field], path: str) -> Iterator[str]:
    for field in fields:
        plain = ", ".join(inner.label() for inner in field.inner if inner.is_plain)
        further = [inner for inner in field.inner if not inner.is_plain]
        keys = plain and f"{'Beside those below, its' if further else 'Its'} keys are {plain}."
        first_alike = next(other for other in fields if other.inner == field.inner)
        if field.inner and first_alike is not field:
            keys, further = f"Its keys are those of `{first_alike.name}`.", []
        sentences = (field.meaning, keys, field.default and f"The default is {field.default}.")
        cells = (field.label(path), field.type, " ".join(filter(None, sentences)))
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        yield from _rows(further, f"{path}{field.name}{'[]' * field.type.startswith('list')}.")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def main() -> None:
    for page in (SHARED_PAGE, *map(page_of, KINDS)):
        page.write_text(up_to_date(page))


if __name__ == "__main__":
    main()
