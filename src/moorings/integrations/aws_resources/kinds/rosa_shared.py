"""What the two kinds of the ROSA authenticator have in common."""

from collections.abc import Mapping
from typing import Any

from moorings.integrations.aws_resources.spec import TAG


def declared_in(arguments: Mapping[str, Any]) -> set[str]:
    """Returns the names of the arguments, with each tag as one of its own."""
    return {*arguments, *(TAG + key for key in arguments.get("tags", ()))} - {"tags"}
