"""Keeps a TLS context from reading the same certificates for each new connection.

urllib3 hands its context the CA bundle again whenever it connects. Parsing that takes more CPU
than a call does, and a run's threads open many connections.
"""

import ssl
import threading
from collections.abc import Callable
from functools import cache
from typing import Any


def loading_once(context: ssl.SSLContext) -> ssl.SSLContext:
    """Returns the context, changed to skip the files that it has loaded already.

    A context trusts all that it has loaded, so share it only among users of the same bundle.
    """
    for name in ("load_verify_locations", "load_cert_chain"):
        setattr(context, name, _once(getattr(context, name)))
    return context


def _once(load: Callable[..., None]) -> Callable[..., None]:
    lock, remembered = threading.Lock(), cache(load)

    def load_once(*arguments: Any, **named: Any) -> None:
        # The other connections wait, since they cannot verify anything before the load ends.
        with lock:
            remembered(*arguments, **named)

    return load_once
