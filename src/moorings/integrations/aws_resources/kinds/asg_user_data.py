"""Renders the parts of an instance's user data, and packs them as cloud-init reads them."""

import base64
import gzip
import zlib
from collections.abc import Sequence
from email import message_from_bytes
from typing import Any, NamedTuple

from moorings.integrations.aws_resources.spec import Value
from moorings.inventory.parser import Quoted, Trimmed, unquoted

MOST_BYTES = 16 * 1024


class PartTemplate(Value):
    template: dict[str, str]
    """Its one text, by its path. A plan finds the Vault paths in any field of this name."""
    content_type: str = "text/plain"
    filename: str | None = None


class Rendered(NamedTuple):
    content_type: str
    filename: str | None
    content: bytes


def typed(value: Any) -> Any:
    """Returns a file's value with flags and numbers as such, for a template's tests."""
    if isinstance(value, dict):
        return {str(key): typed(member) for key, member in value.items()}
    if isinstance(value, list):
        return [*map(typed, value)]
    if isinstance(value, Trimmed):
        return value.exact
    return value and (str(value) if isinstance(value, Quoted) else unquoted(value))


def packed(parts: Sequence[Rendered]) -> bytes:
    """Returns a compressed MIME message. Equal parts give equal bytes."""
    boundary = "MIMEBOUNDARY"
    while any(boundary.encode() in part.content for part in parts):
        boundary += "X"
    lines = [f'Content-Type: multipart/mixed; boundary="{boundary}"', "MIME-Version: 1.0", ""]
    for part in parts:
        lines += [f"--{boundary}", f"Content-Type: {part.content_type}", "MIME-Version: 1.0"]
        if part.filename:
            lines.append(f'Content-Disposition: attachment; filename="{part.filename}"')
        lines += ["Content-Transfer-Encoding: 7bit", "", part.content.decode()]
    return gzip.compress("\r\n".join([*lines, f"--{boundary}--", ""]).encode(), mtime=0)


def holds(user_data: str, parts: Sequence[Rendered]) -> bool:
    """Returns whether it has these parts. qontract-reconcile drops a part's last line break."""
    theirs, ours = (
        [part._replace(content=part.content.rstrip(b"\n")) for part in listed]
        for listed in (unpacked(user_data), parts)
    )
    return theirs == ours


def unpacked(user_data: str) -> list[Rendered]:
    """Returns the parts of user data in base64, or none if it has another form."""
    try:
        message = message_from_bytes(gzip.decompress(base64.b64decode(user_data)))
    except (ValueError, OSError, EOFError, zlib.error):
        return []
    return [
        Rendered(part.get_content_type(), part.get_filename(), content)
        for part in message.walk()
        if isinstance(content := part.get_payload(decode=True), bytes)
    ]
