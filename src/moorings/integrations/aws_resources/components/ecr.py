"""An image repository and its user."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.ecr import RepositorySpec


class Repository(Component[RepositorySpec]):
    TYPE = "moorings:aws:Repository"

    repository: aws.ecr.Repository | aws.ecrpublic.Repository

    def declare(self) -> None:
        name, home = self.spec.identifier, self.spec.home
        if self.spec.is_public:
            self.repository = aws.ecrpublic.Repository(
                name, region=home.region, repository_name=name, tags=home.tags, opts=self.child()
            )
        else:
            self.repository = aws.ecr.Repository(
                name, region=home.region, name=name, tags=home.tags, opts=self.child()
            )
