"""Removes known credentials from text before it is shown, as a last line of defence."""

# Replacing anything shorter would mangle ordinary words.
_SHORTEST_SECRET = 8

_secrets: set[str] = set()
_older: set[str] = set()


def conceal(*values: str | None) -> None:
    """Makes `scrub` hide these values from now on."""
    _secrets.update(value for value in values if value and len(value) >= _SHORTEST_SECRET)


def forget_older_secrets() -> None:
    """Forgets all but the last round's secrets, since each round gets new session keys."""
    _older.clear()
    _older.update(_secrets)
    _secrets.difference_update(_older)


def scrub(text: str) -> str:
    for secret in sorted(_secrets | _older, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text
