"""The arguments of a web ACL. Its nested blocks are all those that the provider has."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator
from pydantic.alias_generators import to_camel

from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    Many,
    One,
    spelled,
)
from moorings.integrations.aws_resources.sdk_blocks import as_in_sdk
from moorings.inventory.parser import Node, values_in
from moorings.inventory.values import Tags


def _with_rate_key(rule: Any) -> Any:
    """Fills in a web ACL's default. The SDK's class is a standalone rule's, which has none."""
    for statement in [one for one in values_in(rule) if isinstance(one, Node)]:
        given = statement.get("rate_based_statement")
        for rate in given if isinstance(given, list) else [given]:
            if isinstance(rate, Node) and rate.get("aggregate_key_type") is None:
                rate["aggregate_key_type"] = "IP"
    return rule


_Block = dict[str, Any]
_Action = Annotated[_Block, as_in_sdk("wafv2", "WebAclDefaultAction")]
_Association = Annotated[_Block, as_in_sdk("wafv2", "WebAclAssociationConfig")]
_Body = Annotated[_Block, as_in_sdk("wafv2", "WebAclCustomResponseBody")]
_Captcha = Annotated[_Block, as_in_sdk("wafv2", "WebAclCaptchaConfig")]
_Challenge = Annotated[_Block, as_in_sdk("wafv2", "WebAclChallengeConfig")]
_Protection = Annotated[_Block, as_in_sdk("wafv2", "WebAclDataProtectionConfig")]
_Rule = Annotated[_Block, as_in_sdk("wafv2", "WebAclRule"), BeforeValidator(_with_rate_key)]


def as_the_plugin_takes(value: Any) -> Any:
    """Returns rules in Pulumi's spelling, with a list of `statements` in each negation.

    The SDK's class is a standalone rule's, which holds a single `statement`. The plugin goes by the
    web ACL's own schema. The SDK spells nothing anew below a key that it does not know.
    """
    if isinstance(value, list):
        return [*map(as_the_plugin_takes, value)]
    if not isinstance(value, Mapping):
        return value
    block = {to_camel(key): as_the_plugin_takes(part) for key, part in value.items()}
    if negated := block.get("notStatement", {}).get("statement"):
        block["notStatement"] = {"statements": [negated]}
    return block


class Visibility(Arguments):
    cloudwatch_metrics_enabled: bool
    """Whether it sends metrics."""
    metric_name: str
    """The name of those metrics."""
    sampled_requests_enabled: bool
    """Whether it keeps samples of requests."""


class AclArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = {
        "name": SET_BY_MOORINGS,
        "rule_json": "The provider cannot see drift in it: write the rules as `rule` blocks.",
    }

    scope: Literal["REGIONAL"]
    """The only scope that can guard a REST API."""
    default_action: One[_Action]
    """`allow: {}` or `block: {}`, for a request that no rule decides."""
    visibility_config: One[Visibility]
    """Its metrics and samples."""
    association_config: One[_Association] | None = None
    """How much of a request's body is inspected."""
    captcha_config: One[_Captcha] | None = None
    """How long a solved CAPTCHA counts."""
    challenge_config: One[_Challenge] | None = None
    """How long a passed challenge counts."""
    custom_response_bodies: Many[_Body] | None = spelled(
        "custom_response_bodies", "custom_response_body"
    )
    """The bodies that blocking rules can answer with."""
    data_protection_config: One[_Protection] | None = None
    """The fields that are masked in logs and samples."""
    description: str | None = None
    """The description in the console."""
    rules: Many[_Rule] | None = spelled("rules", "rule")
    """The rules, as Terraform's `aws_wafv2_web_acl` takes them."""
    tags: Tags | None = None
    """Tags beside the account's."""
    token_domains: Many[str] | None = None
    """Further domains whose tokens it accepts."""
