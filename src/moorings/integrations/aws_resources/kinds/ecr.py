"""ecr: a private or public image repository, and a user who may push to it."""

from collections.abc import Iterator
from typing import Literal

from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import SpecWithUser, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.types import CloudType, FindCall, TagCall
from moorings.sources.shapes import fields

REPOSITORY = "aws:ecr/repository:Repository"
PUBLIC_REPOSITORY = "aws:ecrpublic/repository:Repository"

_PUBLIC_REGION = "us-east-1"
_MANAGING = (
    *("GetAuthorizationToken", "BatchCheckLayerAvailability", "GetDownloadUrlForLayer"),
    *("GetRepositoryPolicy", "DescribeRepositories", "ListImages", "DescribeImages"),
    *("BatchGetImage", "InitiateLayerUpload", "UploadLayerPart", "CompleteLayerUpload", "PutImage"),
)


class EcrValues(EntryValues):
    OWN = ("region", "public")

    public: bool = False
    """Makes it a public repository, which must be in us-east-1."""


class RepositorySpec(SpecWithUser):
    kind: Literal["ecr"] = "ecr"
    is_public: bool = False

    @property
    def _type(self) -> str:
        return PUBLIC_REPOSITORY if self.is_public else REPOSITORY

    def parts(self) -> Iterator[Part]:
        yield Part(self._type, self.identifier, self.identifier, after=self.access())
        yield from self.user_parts()

    def outputs(self) -> Outputs:
        name = "repository_uri" if self.is_public else "repository_url"
        url = Attribute(self._type, self.identifier, (name,))
        return {"url": url, "aws_region": self.published_region, **self.user_outputs()}


def spec_of(entry: Entry, values: EcrValues) -> RepositorySpec:
    name, home = entry.identifier, entry.home(values.region)
    if values.public and home.region != _PUBLIC_REGION:
        message = f"a public repository cannot be in {home.region}"
        raise entry.fault("public", message, f"Set `region: {_PUBLIC_REGION}`.")
    path = f"repository/{name}"
    arn = home.arn("ecr-public", path, region="") if values.public else home.arn("ecr", path)
    user = user_with(
        name,
        allow(["ecr:ListImages"], [arn], "ListImagesInRepository"),
        allow(["ecr:GetAuthorizationToken"], ["*"], "GetAuthorizationToken"),
        allow([f"ecr:{action}" for action in _MANAGING], [arn], "ManageRepositoryContents"),
    )
    return RepositorySpec(identifier=name, home=home, user=user, is_public=values.public)


_REPOSITORY = CloudType(
    "aws_ecr_repository",
    "repository",
    "its data: every image",
    is_store=True,
    find=FindCall("ecr", "DescribeRepositories", "repositoryNames"),
    tags=TagCall("ecr", parameter="resourceArn", listed_at="tags"),
    reset=(
        *("encryption_configurations", "image_scanning_configuration", "image_tag_mutability"),
        "image_tag_mutability_exclusion_filters",
    ),
    unseen_by_drift="repositories' access and lifecycle policies",
)
_PUBLIC_REPOSITORY = CloudType(
    "aws_ecrpublic_repository",
    "public repository",
    "its data: every image",
    is_store=True,
    named_by="repositoryName",
    find=FindCall("ecr-public", "DescribeRepositories", "repositoryNames"),
    tags=TagCall("ecr-public", parameter="resourceArn", listed_at="tags"),
    reset=("catalog_data",),
    unseen_by_drift="repositories' access and lifecycle policies",
)

KIND = Kind(
    spec=RepositorySpec,
    values=EcrValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceECR_v1",
    graphql_fields=fields("region public"),
    types={REPOSITORY: _REPOSITORY, PUBLIC_REPOSITORY: _PUBLIC_REPOSITORY},
)
