"""s3-cloudfront: a bucket with its user, and a distribution that serves some of its folders."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.contract.statements import listed
from moorings.integrations.aws_resources.caller_references import time_in
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import allow, document
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import (
    cloudfront_checks,
    cloudfront_live,
    cloudfront_types,
    s3,
    s3_types,
)
from moorings.integrations.aws_resources.kinds.cloudfront_checks import place_in
from moorings.integrations.aws_resources.kinds.cloudfront_logs import BUCKET_ACL, LogAccessSpec
from moorings.integrations.aws_resources.kinds.cloudfront_types import DISTRIBUTION, IDENTITY
from moorings.integrations.aws_resources.kinds.cloudfront_values import (
    DistributionArguments,
    Logging,
    LoggingConfig,
    S3CloudFrontValues,
)
from moorings.integrations.aws_resources.kinds.s3_spec import BucketSpec, bucket_arn
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.integrations.aws_resources.spec import Lookups
from moorings.problems import Failure
from moorings.sources.shapes import JSON, fields

_FROM_IDENTITY = {
    "cloud_front_origin_access_identity_id": "id",
    "origin_access_identity": "cloudfront_access_identity_path",
    "s3_canonical_user_id": "s3_canonical_user_id",
}


class BucketWithDistributionSpec(BucketSpec):
    kind: Literal["s3-cloudfront"] = "s3-cloudfront"  # type: ignore[assignment]
    folders: tuple[str, ...]
    distribution: DistributionArguments
    has_global_origin: bool | None = None
    """It was adopted with the bucket's global name, which redirects while a bucket is new."""

    @property
    def identity_comment(self) -> str:
        return f"{self.identifier}-cf-identity"

    def origin_domain(self, *, is_global: bool | None) -> str:
        region = "" if is_global else f".{self.home.region}"
        ending = ".cn" if self.home.partition == "aws-cn" else ""
        return f"{self.identifier}.s3{region}.amazonaws.com{ending}"

    def policy_for(self, identity_arn: str) -> str:
        """Returns the bucket's policy, with the statement that lets this identity read."""
        arn = bucket_arn(self.home, self.identifier)
        objects = [f"{arn}/{folder}/*" for folder in self.folders]
        reading = allow(["s3:GetObject"], objects, "Grant access to CloudFront Origin Identity")
        own = json.loads(self.policy or document())
        statements = [*listed(own["Statement"]), reading | {"Principal": {"AWS": identity_arn}}]
        return json.dumps(own | {"Statement": statements}, sort_keys=True)

    def parts(self) -> Iterator[Part]:
        name, logging = self.identifier, self.distribution.logging_config
        policy = Part(s3_types.BUCKET_POLICY, name)
        yield from super().parts()
        if not self.policy:
            yield policy
        yield Part(IDENTITY, name)
        logs = [ResourceKey(BUCKET_ACL, logging.bucket_name)] if logging else []
        yield Part(DISTRIBUTION, name, after=(policy.key, *logs))

    def outputs(self) -> Outputs:
        name = self.identifier
        return {
            **super().outputs(),
            **{key: Attribute(IDENTITY, name, (read,)) for key, read in _FROM_IDENTITY.items()},
            "distribution_domain": Attribute(DISTRIBUTION, name, ("domain_name",)),
        }

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        return self.distribution.inputs() if key.type == DISTRIBUTION else super().arguments_of(key)

    def declared(self, key: ResourceKey) -> set[str]:
        return set(self.arguments_of(key)) if key.type == DISTRIBUTION else super().declared(key)

    def carried_on(self, lookups: Lookups) -> Self:
        held = lookups.state.cloud.get(ResourceKey(DISTRIBUTION, self.identifier))
        domains = [origin.get("domainName") for origin in (held and held.output("origins")) or ()]
        is_global = self.origin_domain(is_global=True) in domains
        return super().carried_on(lookups).but(has_global_origin=is_global or None)

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        yield from super().shortenings(proposal, live, lookups)
        if proposal.key.type == DISTRIBUTION and live and proposal.stored:
            yield from cloudfront_live.undone(proposal.stored, live, proposal.wanted)

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        if key.type == IDENTITY:
            noun = "CloudFrontOriginAccessIdentity"
            every = cloud.once(cloudfront_live.listed, noun)
            alike = [one for one in every if one["Comment"] == self.identity_comment]
        elif key.type == DISTRIBUTION:
            noun, own = "Distribution", {self.origin_domain(is_global=g) for g in (True, False)}
            alike = [
                one
                for one in cloud.once(cloudfront_live.listed, noun)
                if {origin["DomainName"] for origin in one["Origins"]["Items"]} <= own
            ]
        else:
            return None
        return [
            Candidate(
                one["Id"],
                time_in(found[f"{noun}Config"]["CallerReference"]),
                arn=one.get("ARN", ""),
            )
            for one in alike
            if (
                found := cloud.call(
                    "cloudfront", f"Get{noun}Config", cloud.region, GONE, {"Id": one["Id"]}
                )
            )
        ]


def spec_of(entry: Entry, values: S3CloudFrontValues) -> BucketWithDistributionSpec:
    config, written = values.distribution_config, entry.block("distribution_config")
    home = entry.home(values.region)
    entry.refuse(
        (*cloudfront_live.not_offered(home), *cloudfront_checks.objections(config, written))
    )
    for key in (key for key in ("origin", "tags") if getattr(config, key) is not None):
        message = f"`{key}` has no effect here, as in qontract-reconcile"
        entry.warn(written.origin(key), message, "Remove it.")
    if logging := config.logging_config:
        entry.shared.append(_log_access(entry, logging))
    distribution, origin = (
        ResourceKey(DISTRIBUTION, entry.identifier),
        place_in(written, "lifecycle"),
    )
    guards = guards_of(entry, config.lifecycle, [distribution], DistributionArguments, origin)
    return BucketWithDistributionSpec(
        **dict(s3.spec_of(entry, values)) | {"kind": "s3-cloudfront", "guards": guards or None},
        folders=_folders(entry, values),
        distribution=DistributionArguments.among(
            config, logging_config=logging and Logging.among(logging)
        ),
    )


def _folders(entry: Entry, values: S3CloudFrontValues) -> tuple[str, ...]:
    origin = entry.at("get_object_enable_dirs")
    if not (folders := sorted({*values.get_object_enable_dirs})):
        raise entry.fault(origin, "CloudFront could read nothing", "List a folder of the bucket.")
    for folder in (folder for folder in folders if folder != folder.strip("/")):
        message = f"`{folder}` lets CloudFront read only the keys that start with `{folder}/`"
        entry.warn(origin, message, "Remove the slashes at its ends.")
    return tuple(folders)


def _log_access(entry: Entry, logging: LoggingConfig) -> LogAccessSpec:
    users = []
    for sibling in entry.siblings.of_kind(entry.kind):
        # A faulty entry is reported by itself.
        with contextlib.suppress(Failure):
            theirs = sibling.values(S3CloudFrontValues).distribution_config.logging_config
            if theirs and theirs.bucket_name == logging.bucket_name:
                users.append(sibling.identifier)
    return LogAccessSpec(
        identifier=logging.bucket_name,
        home=entry.home(None).but(own_tags={}),
        users=tuple(sorted(users)),
        reader=logging.external_account_id,
    )


KIND = Kind(
    spec=BucketWithDistributionSpec,
    values=S3CloudFrontValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceS3CloudFront_v1",
    graphql_fields=fields("region defaults storage_class", bucket_policy=JSON),
    types={**s3_types.TYPES, **cloudfront_types.TYPES},
)
