"""Makes passwords, and recognises one without keeping it."""

import hashlib
import secrets
import string

from moorings.support.redaction import conceal

_LENGTH = 20
_ALPHABET = string.ascii_letters + string.digits


def new_password() -> str:
    password = "".join(secrets.choice(_ALPHABET) for _ in range(_LENGTH))
    conceal(password)
    return password


def fingerprint(password: str) -> str:
    """Returns a hash that tells it from its successor, and is too short to recover it."""
    return hashlib.sha256(password.encode()).hexdigest()[:8]
