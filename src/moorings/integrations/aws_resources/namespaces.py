"""The fields of namespace files, and of the files they name, that this integration reads."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from moorings.integrations.namespaces import Block, Publication
from moorings.inventory import models
from moorings.inventory.base import File, Model, Ref, to
from moorings.inventory.models import NAMESPACE
from moorings.inventory.values import Exact, Region, Tags, Text, matching

APP = "/app-sre/app-1.yml"
ENVIRONMENT = "/app-sre/environment-1.yml"


class Fields(Model):
    """A mapping inside an entry, where keys are spelled with underscores."""

    model_config = ConfigDict(alias_generator=None)


class Checked(Fields):
    """A mapping whose unknown keys its kind refuses itself."""


class AwsBlock(Block):
    provisioner: models.AccountRef
    resources: tuple[Model, ...]


class Placement(Publication):
    KIND = NAMESPACE

    name: Annotated[
        str,
        matching(
            r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
            "a namespace's name",
            "Kubernetes takes up to 63 of a-z, 0-9 and `-`.",
        ),
    ]
    app: Annotated[Ref, to(APP)]
    environment: Annotated[Ref, to(ENVIRONMENT)]


class App(File):
    KIND = APP

    name: Text
    app_code: Text | None = None
    cost_center: Text | None = None


class Environment(File):
    KIND = ENVIRONMENT

    name: Text
    cost_center: Text | None = None
    service_phase: Text | None = None


class Heading(Fields):
    """What must be known of any entry, also of one that is left to another system."""

    provider: Text
    """The kind of resource."""
    identifier: Text
    """Names the resource."""
    managed_by_erv2: bool = False
    """True leaves the entry to another system."""
    output_resource_name: Text | None = None
    """The name of its Secret. Unset, it is `<identifier>-<provider>`."""
    # A field of rds, listed so that it is not taken for a misspelling of the one above.
    output_resource_db_name: str | None = None

    @property
    def secret_name(self) -> str:
        return self.output_resource_name or f"{self.identifier}-{self.provider}"


class OutputFormat(Fields):
    provider: Literal["generic-secret"]
    data: dict[str, Exact] | None = None


class Common(Heading):
    """The fields that every kind takes."""

    output_format: OutputFormat | None = None
    """Templates for the keys of its Secret."""
    tags: Tags = Field(default_factory=dict)
    """Go on its main resources, and on its user."""
    annotations: dict[str, Exact] = Field(default_factory=dict)
    """Go on its Secret."""


class Provisioner(models.Account):
    supported_deployment_regions: tuple[Region, ...] = ()
    delete_keys: tuple[Text, ...] = ()


class Exclusion(Model):
    provider: Text
    exclude_all_provisioners: bool = False
    exclude_provisioners: tuple[models.AccountRef, ...] = ()


class Exclusions(File):
    KIND = models.SETTINGS

    terraform_resources_provider_exclusions: tuple[Exclusion, ...] = ()
