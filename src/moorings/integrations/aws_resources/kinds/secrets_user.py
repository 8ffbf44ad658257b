"""secrets-manager-service-account: a user for the secrets below one prefix."""

from collections.abc import Iterator
from typing import Annotated, Literal

from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import SpecWithUser, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.inventory.values import matching
from moorings.sources.shapes import fields


class SecretsUserValues(EntryValues):
    OWN = ("secrets_prefix",)
    IS_CLOSED_IF_NEW = True

    secrets_prefix: Annotated[
        str,
        matching(
            r"[\w/+=.@*?-]{1,510}",
            "the start of a secret's name",
            "Use letters, digits and `/_+=.@-`.",
        ),
    ]
    """The user may do anything to the secrets whose names start with this and a slash."""


class SecretsUserSpec(SpecWithUser):
    kind: Literal["secrets-manager-service-account"] = "secrets-manager-service-account"
    prefix: str

    def parts(self) -> Iterator[Part]:
        return self.user_parts()

    def outputs(self) -> Outputs:
        return {"secrets_prefix": self.prefix, **self.user_outputs()}


def spec_of(entry: Entry, values: SecretsUserValues) -> SecretsUserSpec:
    home, prefix, origin = entry.home(None), values.secrets_prefix, entry.at("secrets_prefix")
    if {"*", "?"} & {*prefix}:
        message = f"the wildcard in `{prefix}` can give {entry.identifier} other teams' secrets"
        entry.warn(origin, message, "Write the prefix out.", "wide_prefix")
    elif prefix.endswith("/"):
        message = f"{entry.identifier} gets only the secrets whose names start with `{prefix}/`"
        entry.warn(origin, message, "Remove the last slash.")
    secrets = f"arn:{home.partition}:secretsmanager:*:*:secret:{prefix}/*"
    user = user_with(
        entry.identifier,
        allow(["secretsmanager:ListSecrets"], ["*"]),
        allow(["secretsmanager:*"], [secrets]),
    )
    return SecretsUserSpec(identifier=entry.identifier, home=home, user=user, prefix=prefix)


KIND = Kind(
    spec=SecretsUserSpec,
    values=SecretsUserValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceSecretsManagerServiceAccount_v1",
    graphql_fields=fields("secrets_prefix"),
)
