"""The last guard against a credential in output: text from services is scrubbed before use."""

# Replacing anything shorter would mangle ordinary words.
_SHORTEST_SECRET = 8

_secrets: set[str] = set()
_older: set[str] = set()


def conceal(*values: str | None) -> None:
    """Have `scrub` hide these values from now on."""
    _secrets.update(value for value in values if value and len(value) >= _SHORTEST_SECRET)


def forget_older_secrets() -> None:
    """Between rounds, each of which gets new session keys. The last round's stay hidden."""
    _older.clear()
    _older.update(_secrets)
    _secrets.difference_update(_older)


def scrub(text: str) -> str:
    for secret in sorted(_secrets | _older, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text
