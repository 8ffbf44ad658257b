"""secrets-manager: a copy of a Vault secret in AWS."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Self

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.spec import Attribute, Outputs, Part, Spec, Unstored
from moorings.inventory.access import SecretRef
from moorings.inventory.models import SecretField
from moorings.inventory.values import Exact
from moorings.problems import Failure
from moorings.publish import templates
from moorings.support.redaction import conceal

if TYPE_CHECKING:
    from moorings.integrations.aws_resources.last_apply import Past


class SecretsManagerValues(EntryValues):
    OWN = ("region", "secret", "secret_format")
    VERBATIM = ("secret_format",)

    secret: SecretField
    secret_format: dict[str, Exact] | None = None


class SecretSpec(Spec):
    kind: Literal["secrets-manager"] = "secrets-manager"
    source: SecretRef | None = None
    template: dict[str, str] | None = None
    content: Unstored[str | None] = None

    def parts(self) -> Iterator[Part]:
        yield Part(types.SECRET, self.identifier, self.identifier)
        yield Part(types.SECRET_VERSION, self.identifier)

    def outputs(self) -> Outputs:
        return {
            "arn": Attribute(types.SECRET, self.identifier, ("arn",)),
            "version_id": Attribute(types.SECRET_VERSION, self.identifier, ("version_id",)),
        }

    def restored(self, past: "Past") -> Self:
        version = ResourceKey(types.SECRET_VERSION, self.identifier)
        return self.but(content=past.secret(version, "secretString"))

    def carried_on(self, past: "Past") -> Self:
        assert self.source is not None
        secrets = past.context.secrets
        data = secrets.whole(self.source.path, self.source.version)
        if self.template and past.context.distrusts_templates and self._is_unapplied(past):
            # Whether a merge request's template fails could give a value away bit by bit.
            data = {"unknown until applied": ""}
        elif self.template:
            texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in data.items()}
            data = templates.render(self.template, texts, secrets)
            conceal(*data.values())
        content = json.dumps(data, sort_keys=True, default=str)
        conceal(content)
        # Another tool may have spaced it otherwise, and any new text is a new version.
        stored = self.restored(past).content
        spec = super().carried_on(past)
        return spec.but(content=stored if _says_the_same(stored, content) else content)

    def _is_unapplied(self, past: "Past") -> bool:
        old = past.spec(SecretSpec, self.identifier)
        return old is None or (old.source, old.template) != (self.source, self.template)


def _says_the_same(stored: str | None, content: str) -> bool:
    try:
        return json.dumps(json.loads(stored or ""), sort_keys=True) == content
    except ValueError:
        return False


def spec_of(entry: Entry) -> SecretSpec:
    values = entry.values(SecretsManagerValues)
    if problems := templates.check(values.secret_format or {}, None, entry.at("secret_format")):
        raise Failure(*problems)
    return SecretSpec(
        identifier=entry.identifier,
        home=entry.home(values.region),
        source=SecretRef.of(values.secret),
        template=values.secret_format,
    )
