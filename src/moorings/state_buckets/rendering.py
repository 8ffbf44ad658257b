"""Renders the inventory's state template, in the process that confines all templates."""

from collections.abc import Mapping

import jinja2

from moorings.clients.allowed import NOT_ALLOWED
from moorings.clients.secrets import Secrets
from moorings.context import Context
from moorings.inventory.parser import parse
from moorings.problems import Failure, Origin
from moorings.publish import templates

_TAKE_A_LINE_BREAK = ("block_end", "comment_end", "raw_end")


def render_collection(file: str, source: str, values: Mapping[str, str], context: Context) -> str:
    key, origin = "state settings", Origin(file)
    # The result goes into git, so no secret may be looked up for it.
    closed = context.settings.model_copy(update={"allowed_vault_paths": ()})
    no_secrets = Secrets(closed, context.inventory, context.vault)
    try:
        text = templates.render({key: _trimmed(source, file)}, values, no_secrets, origin)[key]
    except Failure as failure:
        if failure.problems[0].code != NOT_ALLOWED:
            raise
        message = "the state template looks up a secret, and its result goes into git"
        raise Failure.of(templates.INVALID_TEMPLATE, message, "Take that out.", origin) from None
    node = parse(text, f"{file}, rendered")
    if not (node and node.get("$schema")):
        message = "the state template gives no mapping with a `$schema`"
        raise Failure.of(templates.INVALID_TEMPLATE, message, "Correct it.", origin)
    return text


def _trimmed(source: str, file: str) -> str:
    """Applies `trim_blocks` and `lstrip_blocks` by lexing, which runs none of the template."""
    lexer = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    try:
        return "".join(
            text.removesuffix("\n") if kind in _TAKE_A_LINE_BREAK else text
            for _, kind, text in lexer.lex(source)
        )
    except jinja2.TemplateSyntaxError as error:
        message, origin = f"not valid Jinja: {error.message}", Origin(file, error.lineno)
        raise Failure.of(templates.INVALID_TEMPLATE, message, "Correct it.", origin) from None
