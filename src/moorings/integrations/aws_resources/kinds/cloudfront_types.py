"""The resource types that an s3-cloudfront entry adds to those of its bucket."""

from moorings.integrations.aws_resources.removals import NO_DEFAULT, Default, Rule
from moorings.integrations.aws_resources.types import CloudType, Importing, TagCall

IDENTITY = "aws:cloudfront/originAccessIdentity:OriginAccessIdentity"
DISTRIBUTION = "aws:cloudfront/distribution:Distribution"

# A new distribution gets 0 for a time to live that is left out.
_OF_BEHAVIORS: dict[str, Rule] = {
    "default_ttl": Default(0),
    "max_ttl": Default(0),
    "forwarded_values.headers": Default([]),
    "forwarded_values.query_string_cache_keys": Default([]),
}
_ON_REMOVAL: dict[str, Rule] = {
    **{f"default_cache_behavior.{path}": rule for path, rule in _OF_BEHAVIORS.items()},
    **{f"ordered_cache_behaviors.{path}": rule for path, rule in _OF_BEHAVIORS.items()},
    "default_cache_behavior.forwarded_values.cookies.whitelisted_names": Default([]),
    "default_cache_behavior.trusted_key_groups": Default([]),
    "default_cache_behavior.trusted_signers": Default([]),
    "restrictions.geo_restriction.locations": Default([]),
    "continuous_deployment_policy_id": NO_DEFAULT,
}

TYPES = {
    IDENTITY: CloudType(
        "aws_cloudfront_origin_access_identity",
        "origin access identity",
        is_implied=True,
        is_regional=False,
        reset=("comment",),
    ),
    DISTRIBUTION: CloudType(
        "aws_cloudfront_distribution",
        "distribution",
        "its domain name, to which DNS records and links point",
        is_regional=False,
        tags=TagCall("cloudfront", parameter="Resource", listed_at="Tags.Items"),
        importing=Importing(as_declared=("retain_on_delete", "wait_for_deployment")),
        reset=(
            *("aliases", "anycast_ip_list_id", "cache_tag_config", "comment"),
            *("connection_function_association", "custom_error_responses", "default_root_object"),
            *("http_version", "is_ipv6_enabled", "logging_config", "ordered_cache_behaviors"),
            *("price_class", "viewer_mtls_config", "web_acl_id"),
        ),
        on_removal=_ON_REMOVAL,
        recreate_caution="the new one has another domain name",
    ),
}
