"""Checks the PEM texts that entries copy from Vault. No message quotes one."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from moorings.problems import Failure

_BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----\s([A-Za-z0-9+/=\s]+)-----END \1-----")


def pem_field(
    secret: Mapping[str, Any], path: str, field: str, label: str, *, is_list: bool = False
) -> str:
    """Returns a field as it is stored, if its blocks have labels that match the pattern `label`."""
    noun = label.rpartition(")?")[2].lower()
    wanted = f"{noun}s" if is_list else f"one {noun}"
    remedy = f"Store {wanted} there, in PEM form and without a passphrase."
    if (text := secret.get(field)) is None:
        raise Failure.of("secret_not_found", f"secret {path} has no field `{field}`", remedy)
    labels = [name for name, _ in _BLOCK.findall(text)] if isinstance(text, str) else []
    # `openssl ecparam -genkey` writes the curve before the key.
    kept = [name for name in labels if name != "EC PARAMETERS"]
    is_right = all(re.fullmatch(label, name) for name in kept) and (is_list or len(kept) == 1)
    if not (kept and is_right and text.count("-----BEGIN") == len(labels)):
        message = f"the field `{field}` of secret {path} is something other than {wanted}"
        raise Failure.of("invalid_value", message, remedy)
    return str(text)


def digest(text: str) -> str:
    """Returns a digest of the blocks' content, however its lines are broken."""
    content = "".join(word for _, body in _BLOCK.findall(text) for word in body.split())
    return hashlib.sha256(content.encode()).hexdigest()
