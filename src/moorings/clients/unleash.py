"""Asks an Unleash server for its toggles, once."""

import json
import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from UnleashClient.cache import BaseCache
from UnleashClient.clients.unleash_client import UnleashClient
from UnleashClient.constants import FEATURES_URL
from UnleashClient.utils import InstanceAllowType

from moorings.settings import Settings

_LONGEST_TIMEOUT = 10

# By server and token. An outage must not switch a stopped integration on again in `watch`.
_last_answers: dict[tuple[str, str], str] = {}


@dataclass(frozen=True)
class Answer:
    off: frozenset[str]
    is_fresh: bool
    """False if Unleash did not answer, so that this is the last answer that it gave."""


class _Cache(BaseCache):
    """An in-memory cache without ETags, so that each client gets a whole answer or none."""

    def __init__(self, url: str, token: str) -> None:
        self._asked = url, token
        self.is_fresh = False

    def set(self, key: str, value: Any) -> None:
        if key == FEATURES_URL and _flags_in(value) is not None:
            _last_answers[self._asked], self.is_fresh = value, True

    def mset(self, data: dict[str, Any]) -> None:
        for key, value in data.items():
            self.set(key, value)

    def get(self, key: str, default: Any = None) -> Any:
        return _last_answers.get(self._asked, default) if key == FEATURES_URL else default

    def exists(self, key: str) -> bool:
        return self.get(key) is not None

    def destroy(self) -> None:
        pass


def ask(
    url: str, token: str, names: Iterable[str], settings: Settings, *, default: bool = True
) -> Answer | None:
    """Returns which toggles are off, or None if Unleash has never answered."""
    # A toggle that Unleash does not know is `default`.
    # The library would log tracebacks. The caller reports a failure in one line.
    logging.getLogger("UnleashClient").disabled = True
    cache = _Cache(url, token)
    client = UnleashClient(
        url,
        "moorings",
        custom_headers={"Authorization": token},
        disable_metrics=True,
        disable_registration=True,
        request_timeout=math.ceil(min(settings.timeout, _LONGEST_TIMEOUT)),
        request_retries=settings.attempts - 1,
        cache=cache,
        multiple_instance_mode=InstanceAllowType.SILENTLY_ALLOW,
    )
    with client:
        if (flags := _flags_in(cache.get(FEATURES_URL))) is None:
            return None

        # The client takes every toggle for unknown if it cannot parse one part of the answer.
        def as_listed(name: str, _: object) -> bool:
            return flags.get(name, default)

        off = frozenset(n for n in names if not client.is_enabled(n, fallback_function=as_listed))
    return Answer(off, cache.is_fresh)


def _flags_in(text: Any) -> dict[str, bool] | None:
    """Returns whether each toggle is enabled, or None if the text is not a list of toggles."""
    try:
        features = json.loads(text)["features"]
        flags = {feature["name"]: feature["enabled"] for feature in features}
    except (ValueError, KeyError, TypeError):
        return None
    is_sound = isinstance(features, list) and all(isinstance(on, bool) for on in flags.values())
    return flags if is_sound else None
