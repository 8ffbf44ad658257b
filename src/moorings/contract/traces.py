"""What a stack remembers of resources that are not in its state, and may be its own."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from moorings.contract.keys import ResourceKey, key_in
from moorings.contract.resource import MASK, masked

_STAND_IN = re.compile("id-of-[0-9a-f]{32}")


class Attempt(BaseModel):
    """A create that the engine began. It may have taken effect, once or several times."""

    model_config = ConfigDict(frozen=True)

    urn: str
    inputs: dict[str, Any]
    """Without those that hold a secret."""
    since: datetime
    until: datetime
    is_done: bool = False
    """The provider returned a resource, though its SDK may have sent the call more than once."""
    is_refused: bool = False
    """The last answer was that the call is not allowed, or not valid."""
    is_cut_short: bool = False
    """The run was killed, and `until` is only its last sign of life."""
    is_only_noted: bool = False
    """It may never have begun, and `until` is the time of the repair. Only tags prove it."""

    @classmethod
    def of(cls, urn: str, inputs: Mapping[str, Any], **facts: Any) -> Self:
        shown = {k: v for k, v in masked(inputs).items() if not k.startswith("__")}
        plain = {k: v for k, v in shown.items() if MASK not in json.dumps(v)}
        return cls(urn=urn, inputs=plain, **facts)

    @property
    def key(self) -> ResourceKey:
        return key_in(self.urn)


class UnderWay(BaseModel):
    """What an update may create before it next writes the state."""

    model_config = ConfigDict(frozen=True)

    since: datetime
    entries: tuple[dict[str, Any], ...]
    """In the order of their dependencies. An id that is not yet known is a `stand_in_for` it."""


def stand_in_for(urn: str) -> str:
    """Returns the text that takes the place of a resource's id before the resource is made."""
    return f"id-of-{hashlib.sha256(urn.encode()).hexdigest()[:32]}"


def with_ids(inputs: Mapping[str, Any], ids: Mapping[str, str]) -> dict[str, Any]:
    """Fills in the ids, which are given by stand-in, and drops each input that lacks one."""

    def filled(value: Any) -> str:
        return _STAND_IN.sub(lambda found: ids.get(found[0], found[0]), json.dumps(value))

    texts = {name: filled(value) for name, value in inputs.items()}
    return {name: json.loads(text) for name, text in texts.items() if not _STAND_IN.search(text)}


class Recoverable(BaseModel):
    """A resource that the stack deleted, and that the cloud keeps for a waiting period."""

    model_config = ConfigDict(frozen=True)

    key: ResourceKey
    id: str
    region: str


class Leftover(NamedTuple):
    """What a lookup found in place of a resource that the state could take in."""

    words: str
    """They follow "cleared creating <resource>, "."""
    stops_dependents: bool = False
    """The create cannot have ended well, so nothing that waits for it was begun."""


class Found(NamedTuple):
    """What a lookup gives for a resource whose note may lack inputs that the provider needs."""

    id: str
    inputs: Mapping[str, Any] = {}


class ImportId(NamedTuple):
    """What a lookup gives for a resource of which only the provider can tell whether it exists."""

    text: str
