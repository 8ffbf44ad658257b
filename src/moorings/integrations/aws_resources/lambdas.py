"""Lambda functions, for the kinds that have some. Their code comes from `lambda_archives`."""

import base64
import json
from typing import Any, Self

from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.spec import Lookups, Unstored, Value
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.problems import Failure

FUNCTION = "aws:lambda/function:Function"
PERMISSION = "aws:lambda/permission:Permission"


class Code(Value):
    """A function's zip file. A record holds its name and checksum, and never where it came from.

    A spec with one calls `found` in `carried_on` and `restored` in `restored`, and returns `files`
    from its own `files`. Its component passes `Component.code(...)` to the function.
    """

    archive: str
    """Its name in the setting."""
    sha256: str | None = None
    """In hexadecimal. None until the setting has been read."""
    content: Unstored[bytes | None] = None

    @property
    def path(self) -> str:
        """Returns its place relative to the program, which is the same on every machine."""
        return f"archives/{self.sha256}.zip"

    @property
    def base64_sha256(self) -> str:
        """Returns the checksum as Lambda writes it."""
        return base64.b64encode(bytes.fromhex(self.sha256 or "")).decode()

    def files(self) -> dict[str, bytes]:
        return {} if self.content is None else {self.path: self.content}

    def found(self, lookups: Lookups) -> Self:
        """Returns it with the checksum and the content that the setting gives now."""
        return self.but(sha256=lookups.context.archives.checksum(self.archive)).restored(lookups)

    def restored(self, lookups: Lookups) -> Self:
        """Returns it with the content that has the recorded checksum."""
        content = lookups.context.archives.content(self.archive, self.sha256 or "")
        if content is None:
            raise Failure.of(
                "archive_missing",
                f"the last apply used an archive `{self.archive}` with the SHA-256 {self.sha256}, "
                "which the setting `lambda_archives` no longer lists",
                "List it again, under any name, for as long as the entry is to stay as applied.",
            )
        return self.but(content=content)


def permissions(cloud: Cloud, function: str, region: str) -> list[dict[str, Any]]:
    """Returns the statements of a function's policy."""
    found = cloud.call("lambda", "GetPolicy", region, GONE, {"FunctionName": function})
    return [*json.loads(found["Policy"]).get("Statement", ())] if found else []


TYPES = {
    FUNCTION: CloudType(
        "aws_lambda_function",
        "Lambda function",
        find=FindCall("lambda", "GetFunction", "FunctionName"),
        tags=TagCall("lambda", "ListTags", "Resource"),
        # `code_sha256` tells whether the code differs.
        importing=Importing(as_declared=("code", "publish")),
        reset=(
            *("code_signing_config_arn", "dead_letter_config", "description", "kms_key_arn"),
            *("layers", "reserved_concurrent_executions"),
        ),
        unseen_by_drift="Lambda functions' versions, aliases and further permissions",
    ),
    PERMISSION: CloudType(
        "aws_lambda_permission",
        "Lambda permission",
        is_implied=True,
        importing=Importing("{function_name}/{statement_id}"),
    ),
}
"""A kind lists those that it uses among its own types."""
