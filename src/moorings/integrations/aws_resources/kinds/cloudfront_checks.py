"""What CloudFront would refuse of a distribution."""

from collections import Counter
from collections.abc import Iterator

from moorings.integrations.aws_resources.kinds.cloudfront_values import (
    Behavior,
    DistributionArguments,
)
from moorings.integrations.aws_resources.objections import (
    Objection,
    Objections,
    foreign_arn,
    not_among,
)
from moorings.inventory.parser import Node
from moorings.problems import Origin

_READING = ({"GET", "HEAD"}, {"GET", "HEAD", "OPTIONS"})
_ALL_METHODS = {"GET", "HEAD", "OPTIONS", "PUT", "POST", "PATCH", "DELETE"}
_ERROR_CODES = (400, 403, 404, 405, 414, 416, 500, 501, 502, 503, 504)
_LONGEST_COMMENT = 128


def place_in(written: Node, name: str) -> Origin:
    """Returns where an argument of the distribution stands, under either of its names."""
    return written.origin(name if name in written else name.removesuffix("s"))


def objections(config: DistributionArguments, written: Node) -> Objections:
    for at, message, remedy, _ in _faults(config):
        yield Objection(place_in(written, str(at)), message, remedy)


def _faults(config: DistributionArguments) -> Objections:
    yield from not_among(
        config,
        http_version=("http1.1", "http2", "http2and3", "http3"),
        price_class=("PriceClass_100", "PriceClass_200", "PriceClass_All"),
    )
    if len(config.comment or "") > _LONGEST_COMMENT:
        yield Objection("comment", f"it is over {_LONGEST_COMMENT} characters", "Shorten it.")
    yield from _certificate(config)
    default, paths = config.default_cache_behavior, config.ordered_cache_behaviors or ()
    for behavior in config.behaviors:
        at = "default_cache_behavior" if behavior is default else "ordered_cache_behaviors"
        protocols = ("allow-all", "https-only", "redirect-to-https")
        yield from not_among(behavior, at, viewer_protocol_policy=protocols)
        yield from (Objection(at, *fault) for fault in _behavior(behavior, default))
    for pattern in (p for p, uses in Counter(b.path_pattern for b in paths).items() if uses > 1):
        yield Objection("ordered_cache_behaviors", f"`{pattern}` is listed twice", "Keep one.")
    for response in config.custom_error_responses or ():
        at = "custom_error_responses"
        yield from not_among(response, at, error_code=_ERROR_CODES)
        page = response.response_page_path or ""
        if bool(response.response_code) != page.startswith("/") or (page and page[0] != "/"):
            message = "`response_code` goes with a `response_page_path` that starts with a slash"
            yield Objection(at, message, "Give both, or neither.")
    geo = config.restrictions.geo_restriction
    yield from not_among(geo, "restrictions", restriction_type=("none", "whitelist", "blacklist"))
    if bool(geo.locations) == (geo.restriction_type == "none"):
        message = "`locations` go with a whitelist or a blacklist"
        yield Objection("restrictions", message, "Give both, or `restriction_type: none` alone.")


def _certificate(config: DistributionArguments) -> Objections:
    at, given = "viewer_certificate", config.viewer_certificate
    own = [name for name in (given.acm_certificate_arn, given.iam_certificate_id) if name]
    if len(own) > 1 or not (own or given.cloudfront_default_certificate):
        remedy = "Give `acm_certificate_arn`, or `cloudfront_default_certificate: true`."
        yield Objection(at, "a distribution needs exactly one certificate", remedy)
    elif own and not given.ssl_support_method:
        remedy = "Add `ssl_support_method: sni-only`."
        yield Objection(at, "a certificate of your own needs a way to be served", remedy)
    elif config.aliases and not own:
        remedy = "Give `viewer_certificate` the `acm_certificate_arn` of one that covers them."
        yield Objection("aliases", "CloudFront's own certificate covers no alias", remedy)
    if given.acm_certificate_arn:
        yield from foreign_arn(at, given.acm_certificate_arn, "acm", "us-east-1")


def _behavior(behavior: Behavior, default: Behavior) -> Iterator[tuple[str, str]]:
    allowed, cached = {*behavior.allowed_methods}, {*behavior.cached_methods}
    if behavior.target_origin_id != default.target_origin_id:
        remedy = f"Write `target_origin_id: {default.target_origin_id}`, which is the bucket."
        yield f"there is no origin `{behavior.target_origin_id}`", remedy
    if allowed not in (*_READING, _ALL_METHODS):
        yield (
            "CloudFront refuses these `allowed_methods`",
            ("List GET and HEAD, those and OPTIONS, or all seven."),
        )
    if cached not in _READING or not cached <= allowed:
        yield (
            "CloudFront refuses these `cached_methods`",
            ("List GET and HEAD, and OPTIONS only if that is allowed."),
        )
    if bool(behavior.cache_policy_id) == bool(behavior.forwarded_values):
        yield (
            "a behavior needs exactly one of `cache_policy_id` and `forwarded_values`",
            ("Give it one of them."),
        )
    ttls = [t for t in (behavior.min_ttl, behavior.default_ttl, behavior.max_ttl) if t is not None]
    if not behavior.cache_policy_id and [0, *ttls] != sorted([0, *ttls]):
        yield (
            "the times to live are out of order",
            ("Let `min_ttl`, `default_ttl` and `max_ttl` rise from 0."),
        )
