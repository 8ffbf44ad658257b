"""What a search of the live cloud finds for a part, for `repair` and `adopt --live`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple


class Candidate(NamedTuple):
    """A live resource that may be a part, of a type that AWS cannot be asked for by name."""

    id: str
    """The provider's."""
    created: datetime | None = None
    is_as_declared: bool = False
    """It has the part's own place or values, so that it can be no other part."""
    attributes: Mapping[str, Any] = {}
    """What else its import id is made of, by Terraform's names. Without any, `id` is all of it."""
    arn: str = ""
    """Where its tags are, for a type that has tags and another id."""
    inputs: Mapping[str, Any] = {}
    """The inputs that a note lacks and a refresh does not give, by Pulumi's names."""

    def given(self, /, **inputs: Any) -> "Candidate":
        return self._replace(inputs=inputs)

    def tagged_at(self, arn: str) -> "Candidate":
        return self._replace(arn=arn)


def inside(found_id: str, **attributes: Any) -> Candidate:
    """Returns a live resource that is known to be a part by the resource that it is in."""
    return Candidate(found_id, is_as_declared=True, attributes=attributes)
