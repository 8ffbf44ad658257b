"""Decodes text files in UTF-8, UTF-16 or UTF-32."""

import json

from moorings.problems import Failure, Origin


def decode(data: bytes, file: str) -> str:
    """Returns the text without a byte order mark, and with Unix line ends."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise Failure.of(
            "unreadable_file",
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}",
            "Save the file as UTF-8.",
            Origin(file, error.object.count(b"\n", 0, error.start) + 1),
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
