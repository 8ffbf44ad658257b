"""Describes the resource types of a REST API in API Gateway, and of the web ACL before it."""

from typing import Any

from moorings.integrations.aws_resources.removals import CHOSEN_BY_AWS, NO_DEFAULT, Default, fixed
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall

API = "aws:apigateway/restApi:RestApi"
API_POLICY = "aws:apigateway/restApiPolicy:RestApiPolicy"
LINK = "aws:apigateway/vpcLink:VpcLink"
PATH = "aws:apigateway/resource:Resource"
AUTHORIZER = "aws:apigateway/authorizer:Authorizer"
METHOD = "aws:apigateway/method:Method"
METHOD_RESPONSE = "aws:apigateway/methodResponse:MethodResponse"
INTEGRATION = "aws:apigateway/integration:Integration"
INTEGRATION_RESPONSE = "aws:apigateway/integrationResponse:IntegrationResponse"
DEPLOYMENT = "aws:apigateway/deployment:Deployment"
STAGE = "aws:apigateway/stage:Stage"
STAGE_SETTINGS = "aws:apigateway/methodSettings:MethodSettings"
DOMAIN = "aws:apigateway/domainName:DomainName"
MAPPING = "aws:apigateway/basePathMapping:BasePathMapping"
ACCOUNT = "aws:apigateway/account:Account"
ACL = "aws:wafv2/webAcl:WebAcl"
ACL_ASSOCIATION = "aws:wafv2/webAclAssociation:WebAclAssociation"
ACL_LOGGING = "aws:wafv2/webAclLoggingConfiguration:WebAclLoggingConfiguration"

_TAGS = TagCall("apigateway", "GetTags", "resourceArn", listed_at="tags")
_OF_A_METHOD = "{rest_api_id}/{resource_id}/{http_method}"


def _type(name: str, noun: str, import_id: str = "{id}", **facts: Any) -> CloudType:
    facts.setdefault("importing", Importing(import_id))
    return CloudType(f"aws_api_gateway_{name}", noun, **facts)


TYPES = {
    API: _type(
        "rest_api",
        "REST API",
        is_unique=True,
        tags=_TAGS,
        importing=Importing(as_declared=("put_rest_api_mode",)),
        on_removal={
            "api_key_source": Default("HEADER"),
            "binary_media_types": Default([]),
            "description": NO_DEFAULT,
            "disable_execute_api_endpoint": Default(False),
            "minimum_compression_size": Default("-1"),
        },
        mirrors={"policy": API_POLICY},
        unseen_by_drift="REST APIs' further paths, methods and stages",
    ),
    API_POLICY: _type("rest_api_policy", "API policy"),
    # An integration uses the old link until it has the new one.
    LINK: _type(
        "vpc_link",
        "VPC link",
        is_unique=True,
        is_created_first=True,
        tags=_TAGS,
        reset=("description",),
    ),
    PATH: _type("resource", "API path", "{rest_api_id}/{id}", is_implied=True, is_unique=True),
    AUTHORIZER: _type(
        "authorizer",
        "authorizer",
        "{rest_api_id}/{id}",
        is_unique=True,
        reset=(
            *("authorizer_credentials", "authorizer_result_ttl_in_seconds", "identity_source"),
            "identity_validation_expression",
        ),
    ),
    METHOD: _type(
        "method",
        "API method",
        _OF_A_METHOD,
        is_unique=True,
        reset=(
            *("api_key_required", "authorization_scopes", "operation_name", "request_models"),
            *("request_parameters", "request_validator_id"),
        ),
    ),
    METHOD_RESPONSE: _type(
        "method_response",
        "method response",
        f"{_OF_A_METHOD}/{{status_code}}",
        is_implied=True,
        is_unique=True,
        reset=("response_models", "response_parameters"),
    ),
    INTEGRATION: _type(
        "integration",
        "API integration",
        _OF_A_METHOD,
        is_implied=True,
        reset=(
            *("cache_key_parameters", "connection_type", "content_handling", "credentials"),
            *("request_parameters", "request_templates", "timeout_milliseconds", "tls_config"),
        ),
        on_removal={
            "cache_namespace": CHOSEN_BY_AWS,
            "credentials": fixed(),
            "passthrough_behavior": fixed("WHEN_NO_MATCH"),
        },
    ),
    INTEGRATION_RESPONSE: _type(
        "integration_response",
        "integration response",
        f"{_OF_A_METHOD}/{{status_code}}",
        is_implied=True,
        reset=("content_handling", "response_templates", "selection_pattern"),
    ),
    DEPLOYMENT: _type(
        "deployment",
        "API deployment",
        is_created_first=True,
        importing=Importing("{rest_api_id}/{id}", carried=("triggers",), needs_old_state=True),
        reset=("description",),
    ),
    STAGE: _type(
        "stage",
        "API stage",
        "{rest_api_id}/{stage_name}",
        is_unique=True,
        tags=_TAGS,
        reset=(
            *("access_log_settings", "cache_cluster_enabled", "cache_cluster_size"),
            *("canary_settings", "client_certificate_id", "description", "documentation_version"),
            *("variables", "xray_tracing_enabled"),
        ),
    ),
    STAGE_SETTINGS: _type(
        "method_settings",
        "stage settings",
        "{rest_api_id}/{stage_name}/{method_path}",
        is_implied=True,
    ),
    DOMAIN: _type(
        "domain_name",
        "API domain",
        loss="the address at which its DNS record points",
        named_by="domainName",
        find=FindCall("apigateway", "GetDomainName", "domainName"),
        tags=_TAGS,
        reset=("mutual_tls_authentication",),
    ),
    MAPPING: _type("base_path_mapping", "base path", is_implied=True, is_unique=True),
    ACCOUNT: _type(
        "account",
        "API logging role",
        "{account_id}",
        loss="the role with which every REST API of the region writes its logs",
        collision_remedy="API Gateway has one for each region: keep one entry in the account.",
    ),
    ACL: CloudType(
        "aws_wafv2_web_acl",
        "web ACL",
        is_unique=True,
        tags=TagCall("wafv2", parameter="ResourceARN", listed_at="TagInfoForResource.TagList"),
        importing=Importing("{id}/{name}/{scope}"),
        reset=(
            *("association_config", "captcha_config", "challenge_config", "custom_response_bodies"),
            *("data_protection_config", "description", "rules", "token_domains"),
        ),
    ),
    ACL_ASSOCIATION: CloudType(
        "aws_wafv2_web_acl_association",
        "web ACL association",
        is_implied=True,
        importing=Importing("{web_acl_arn},{resource_arn}"),
    ),
    ACL_LOGGING: CloudType(
        "aws_wafv2_web_acl_logging_configuration",
        "web ACL logging",
        is_implied=True,
        reset=("logging_filter",),
    ),
}
