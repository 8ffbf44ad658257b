"""What files may say about an s3-cloudfront entry, beside all that they may say of a bucket."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from moorings.integrations.aws_resources.arguments import Arguments, Lifecycle, Many, One, spelled
from moorings.integrations.aws_resources.kinds.s3_values import S3Values
from moorings.inventory.values import Capitals, Text, matching

_S3_HOST = r"\.s3([.-][a-z0-9-]+)*\.amazonaws\.com(\.cn)?"


class Cookies(Arguments):
    forward: str
    whitelisted_names: Many[str] | None = None


class ForwardedValues(Arguments):
    query_string: bool
    cookies: One[Cookies]
    headers: Many[str] | None = None
    query_string_cache_keys: Many[str] | None = None


class FunctionAssociation(Arguments):
    event_type: str
    function_arn: str


class LambdaAssociation(Arguments):
    event_type: str
    lambda_arn: str
    include_body: bool | None = None


class Behavior(Arguments):
    allowed_methods: Many[str]
    cached_methods: Many[str]
    viewer_protocol_policy: str
    target_origin_id: Text = "default"
    cache_policy_id: str | None = None
    compress: bool | None = None
    default_ttl: int | None = None
    field_level_encryption_id: str | None = None
    forwarded_values: One[ForwardedValues] | None = None
    function_associations: Many[FunctionAssociation] | None = spelled(
        "function_associations", "function_association"
    )
    lambda_function_associations: Many[LambdaAssociation] | None = spelled(
        "lambda_function_associations", "lambda_function_association"
    )
    max_ttl: int | None = None
    min_ttl: int | None = None
    origin_request_policy_id: str | None = None
    realtime_log_config_arn: str | None = None
    response_headers_policy_id: str | None = None
    smooth_streaming: bool | None = None
    trusted_key_groups: Many[str] | None = None
    trusted_signers: Many[str] | None = None


class PathBehavior(Behavior):
    path_pattern: Text


class ErrorResponse(Arguments):
    error_code: int
    error_caching_min_ttl: int | None = None
    response_code: int | None = None
    response_page_path: str | None = None


class GeoRestriction(Arguments):
    restriction_type: str
    locations: Many[Capitals] | None = None


class Restrictions(Arguments):
    geo_restriction: One[GeoRestriction]


class ViewerCertificate(Arguments):
    acm_certificate_arn: str | None = None
    cloudfront_default_certificate: bool | None = None
    iam_certificate_id: str | None = None
    minimum_protocol_version: str | None = None
    ssl_support_method: str | None = None


class Logging(Arguments):
    bucket: Annotated[
        str,
        matching(
            rf"[a-z0-9][a-z0-9.-]+{_S3_HOST}",
            "a bucket's domain name",
            "Write one such as shop-logs.s3.amazonaws.com.",
        ),
    ]
    include_cookies: bool | None = None
    prefix: str | None = None

    @property
    def bucket_name(self) -> str:
        """Returns the name whole, even if it has dots."""
        return self.bucket[: max(self.bucket.rfind(".s3."), self.bucket.rfind(".s3-"))]


class LoggingConfig(Logging):
    external_account_id: (
        Annotated[
            str,
            matching(
                "[0-9a-f]{64}",
                "a canonical user id",
                "Write the 64 digits that `aws s3api list-buckets` gives there as the owner.",
            ),
        ]
        | None
    ) = None
    """The canonical user id of another account, which gets full control of the log bucket."""


class DistributionArguments(Arguments):
    enabled: bool
    default_cache_behavior: One[Behavior]
    restrictions: One[Restrictions]
    viewer_certificate: One[ViewerCertificate]
    aliases: Many[str] | None = None
    anycast_ip_list_id: str | None = None
    comment: str | None = None
    continuous_deployment_policy_id: str | None = None
    custom_error_responses: Many[ErrorResponse] | None = spelled(
        "custom_error_responses", "custom_error_response"
    )
    default_root_object: str | None = None
    http_version: str | None = None
    is_ipv6_enabled: bool | None = None
    logging_config: One[Logging] | None = None
    ordered_cache_behaviors: Many[PathBehavior] | None = spelled(
        "ordered_cache_behaviors", "ordered_cache_behavior"
    )
    price_class: str | None = None
    retain_on_delete: bool | None = None
    wait_for_deployment: bool | None = None
    web_acl_id: str | None = None

    @property
    def behaviors(self) -> tuple[Behavior, ...]:
        return self.default_cache_behavior, *(self.ordered_cache_behaviors or ())


class DistributionConfig(DistributionArguments):
    REFUSED: ClassVar[Mapping[str, str]] = {
        "origin_group": "The bucket is the only origin, so nothing can fail over: remove it."
    }

    logging_config: One[LoggingConfig] | None = None
    """Sends access logs to a bucket, which must have ACLs turned on."""
    lifecycle: One[Lifecycle] | None = None
    origin: Any = None
    """Has no effect, since the bucket is the only origin."""
    tags: Any = None
    """Has no effect. The entry's tags count."""


class S3CloudFrontValues(S3Values):
    OWN = ("defaults", "region", "storage_class", "bucket_policy")
    IS_CLOSED_IF_NEW = True
    UNREAD = ("overrides", "event_notifications", "kms_encryption", "s3_events", "sqs_identifier")

    get_object_enable_dirs: Many[Text]
    """The folders of the bucket that CloudFront may read, with no slash at either end."""
    distribution_config: One[DistributionConfig]
    """The arguments of Terraform's `aws_cloudfront_distribution`."""
