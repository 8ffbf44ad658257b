"""Small helpers for messages."""

from collections.abc import Iterable
from difflib import get_close_matches


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str:
    """A sentence that suggests the closest choice, with a trailing space, or nothing."""
    matches = get_close_matches(word, sorted(choices), n=1, cutoff=cutoff)
    return f"Did you mean `{matches[0]}`? " if matches else ""
