"""Small helpers for messages."""

import re
from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches

_RUNNER_COMMAND = re.compile(r"(\n\s*)::")
_CONTROL_CHARACTERS = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)), "\ufffd")


def harmless(text: str) -> str:
    """Replaces control characters and CI runner commands in untrusted text."""
    return _RUNNER_COMMAND.sub(r"\1: :", text.translate(_CONTROL_CHARACTERS))


def printable(text: str) -> str:
    """Returns the text on one line, with a space for each character that cannot be printed."""
    return "".join(c if c.isprintable() else " " for c in text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str:
    """Returns a sentence that suggests the closest choice, with a trailing space, or nothing."""
    listed = sorted(choices)
    matches = [one for one in listed if one != word and one.lower() == word.lower()]
    matches += get_close_matches(word, listed, n=1, cutoff=cutoff)
    return f"Did you mean `{matches[0]}`? " if matches else ""


def duration(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return count(seconds // size, unit)
    return count(seconds, "second")
