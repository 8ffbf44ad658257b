"""Turns a file's bytes into text, however an editor saved them."""

import codecs

from moorings.problems import Failure, Origin

# UTF-32 first: its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, file: str) -> str:
    try:
        text = data.decode(_encoding_of(data))
    except UnicodeDecodeError as error:
        raise Failure.of(
            "unreadable_file",
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}",
            "Save the file as UTF-8.",
            Origin(file, error.object.count(b"\n", 0, error.start) + 1),
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    # These files start with an ASCII character, whose other half in UTF-16 is zero.
    if data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if data[:1] == b"\0" else "utf-8"
