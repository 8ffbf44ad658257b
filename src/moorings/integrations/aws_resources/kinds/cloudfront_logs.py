"""The ACL that lets CloudFront write to a log bucket. Entries that log there share it."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.kind import Buildable
from moorings.integrations.aws_resources.kinds.s3_types import BUCKET, LOG_WRITERS
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.spec import Lookups, Spec, Value
from moorings.integrations.aws_resources.types import CloudType, Importing
from moorings.problems import Failure

BUCKET_ACL = "aws:s3/bucketAcl:BucketAcl"

_FULL = "FULL_CONTROL"


class Grant(Value):
    permission: str
    id: str | None = None
    uri: str | None = None
    """Names a group, in place of a canonical user's `id`."""


class LogAccessSpec(Spec):
    """Its identifier is the log bucket's name."""

    kind: Literal["s3-cloudfront-log-access"] = "s3-cloudfront-log-access"
    users: tuple[str, ...] = ()
    """The identifiers of the entries that log there. Each had such an ACL in Terraform."""
    reader: str | None = None
    """The canonical id of another account."""
    owner: str | None = None
    others: tuple[Grant, ...] = ()
    """The live grants that no file has declared. S3 takes an ACL only as a whole."""
    revoked: tuple[str, ...] = ()
    """Earlier readers, for as long as the bucket has their grants."""

    @property
    def resource(self) -> ResourceKey:
        return ResourceKey(BUCKET_ACL, self.identifier)

    @property
    def grants(self) -> list[Grant]:
        writer = LOG_WRITERS.get(self.home.partition)
        ids = dict.fromkeys(filter(None, (self.owner, writer, self.reader)))
        return [*(Grant(permission=_FULL, id=one) for one in ids), *self.others]

    def parts(self) -> Iterator[Part]:
        bucket = ResourceKey(BUCKET, self.identifier)
        yield Part(*self.resource, old_names=self.users, after=(bucket,))

    def outputs(self) -> Outputs:
        return {}

    def borrowed(self) -> Mapping[ResourceKey, str]:
        return {ResourceKey(BUCKET, self.identifier): "logging_config"}

    def carried_on(self, lookups: Lookups) -> Self:
        name, cloud = self.identifier, lookups.cloud
        asked = {"Bucket": name}
        if (place := cloud.call("s3", "GetBucketLocation", self.home.region, GONE, asked)) is None:
            remedy = f"Once it does, {self._how_to_allow_acls}"
            raise Failure.of("log_bucket_unready", f"the log bucket {name} does not exist", remedy)
        location = place.get("LocationConstraint") or "us-east-1"
        region = "eu-west-1" if location == "EU" else location
        controls = cloud.call("s3", "GetBucketOwnershipControls", region, GONE, asked)
        rules = controls["OwnershipControls"]["Rules"] if controls else ()
        if any(rule["ObjectOwnership"] == "BucketOwnerEnforced" for rule in rules):
            message = f"the log bucket {name} has ACLs turned off, and CloudFront's logs need them"
            raise Failure.of(
                "log_bucket_unready", message, f"To allow them, {self._how_to_allow_acls}"
            )
        acl = cloud.call("s3", "GetBucketAcl", region, (), asked)
        spec = self.but(home=self.home.but(region=region), owner=acl["Owner"]["ID"])
        live, old = [*map(_grant, acl["Grants"])], lookups.spec(LogAccessSpec, name)
        earlier = {old.reader, *old.revoked} if old else set()
        extra = [grant for grant in live if grant not in spec.grants]
        revoked = [g for g in extra if g.id and g.id in earlier and g.permission == _FULL]
        return spec.but(
            others=tuple(sorted({*extra} - {*revoked}, key=repr)),
            revoked=tuple(sorted(str(grant.id) for grant in revoked)),
        )

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate]:
        """Every bucket has an ACL. It is as declared once it has all the grants."""
        acl = cloud.call("s3", "GetBucketAcl", self.home.region, GONE, {"Bucket": self.identifier})
        is_set = acl and {*self.grants} <= {*map(_grant, acl["Grants"])}
        return [Candidate(self.identifier, is_as_declared=is_set)] if acl else []

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        return [one for one in addressed if one.text("bucket") == self.identifier]

    @property
    def _how_to_allow_acls(self) -> str:
        return (
            f"run `aws s3api put-bucket-ownership-controls --bucket {self.identifier} "
            "--ownership-controls 'Rules=[{ObjectOwnership=BucketOwnerPreferred}]'`, and apply "
            "again."
        )


def _grant(live: Mapping[str, Any]) -> Grant:
    grantee = live["Grantee"]
    return Grant(permission=live["Permission"], id=grantee.get("ID"), uri=grantee.get("URI"))


_ACL = CloudType(
    "aws_s3_bucket_acl",
    "log bucket ACL",
    importing=Importing(checks_region=False),
    collision_remedy="Give all entries that log to this bucket the same `external_account_id`.",
)

KIND = Buildable(spec=LogAccessSpec, types={BUCKET_ACL: _ACL})
