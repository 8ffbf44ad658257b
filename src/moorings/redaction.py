"""The last guard against a credential in output: text from services is scrubbed before use."""

# Replacing anything shorter would mangle ordinary words.
_SHORTEST_SECRET = 8

_secrets: set[str] = set()


def conceal(*values: str | None) -> None:
    """Have `scrub` hide these values for the rest of the process."""
    _secrets.update(value for value in values if value and len(value) >= _SHORTEST_SECRET)


def scrub(text: str) -> str:
    for secret in sorted(_secrets.copy(), key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text
