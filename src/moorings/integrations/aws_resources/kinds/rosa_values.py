"""What a rosa-authenticator entry and its defaults file may say."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    EntryValues,
    Many,
    One,
)
from moorings.integrations.aws_resources.kinds.cognito_values import (
    PoolArguments,
    ResourceServerArguments,
    ServiceClientArguments,
    UserClientArguments,
)
from moorings.integrations.aws_resources.kinds.gateway_values import (
    ApiArguments,
    AuthorizerArguments,
    ForwardingArguments,
    MethodArguments,
    RedirectArguments,
    ResponseArguments,
)
from moorings.integrations.aws_resources.kinds.network_ids import SubnetId
from moorings.integrations.aws_resources.kinds.waf_values import AclArguments
from moorings.inventory.values import Region, Tags, Url, VpcId, matching

_NEVER_READ = ("sms_role_ext_id", "vpc_arn", "pre_signup_lambda_github_release_url")

_Identifier = Annotated[
    str,
    matching(
        r"(?!internal(-|$)|.*(aws|amazon|cognito))[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?",
        "usable in the names of a sign-in domain and a load balancer",
        "Use up to 24 of a-z, 0-9 and `-`, without aws, amazon, cognito and a leading `internal`.",
    ),
]
_Bucket = Annotated[
    str, matching(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "a bucket's name", "Write the name alone.")
]
_Domain = Annotated[
    str, matching(r"(\*\.)?([a-z0-9-]+\.)+[a-z0-9-]+", "a domain", "Write it in small letters.")
]
_EndpointId = Annotated[
    str,
    matching(r"vpce-[0-9a-f]+", "an endpoint's id", "Write one such as vpce-0a1b2c3d4e5f60718."),
]
_InterfaceId = Annotated[
    str, matching(r"eni-[0-9a-f]+", "an interface's id", "Write one such as eni-0a1b2c3d4e5f60718.")
]


class AccessLogs(Arguments):
    bucket: str
    """The bucket that takes them."""
    enabled: bool | None = None
    """Whether they are written."""
    prefix: str | None = None
    """The start of their keys."""


class BalancerArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(("name", "subnets"), SET_BY_MOORINGS)

    load_balancer_type: Literal["network"]
    """The only type that has TLS listeners."""
    access_logs: One[AccessLogs] | None = None
    """Its logs in S3."""
    enable_cross_zone_load_balancing: bool | None = None
    """Whether it sends to targets in other zones."""
    enable_deletion_protection: bool | None = None
    """While it is on, the load balancer is neither deleted nor replaced."""
    internal: bool | None = None
    """Unless it is true, the load balancer faces the internet. A change replaces it."""
    ip_address_type: Literal["ipv4", "dualstack"] | None = None
    """The kinds of address that it has."""
    security_groups: Many[str] | None = None
    """Its security groups. Adding the first replaces it."""
    tags: Tags | None = None
    """Tags beside the account's."""


class HealthCheck(Arguments):
    enabled: bool | None = None
    """AWS needs it on for targets that are addresses."""
    healthy_threshold: int | None = None
    """How many good checks make a target healthy."""
    interval: int | None = None
    """The seconds between two checks."""
    matcher: str | None = None
    """The good HTTP statuses, such as `200,403`."""
    path: str | None = None
    """The path of an HTTP check."""
    port: str | None = None
    """A port, or `traffic-port`."""
    protocol: Literal["TCP", "HTTP", "HTTPS"] | None = None
    """How it checks."""
    timeout: int | None = None
    """The seconds after which a check has failed."""
    unhealthy_threshold: int | None = None
    """How many failed checks make a target unhealthy."""


class Stickiness(Arguments):
    type: Literal["source_ip"]
    """The only type for a network load balancer."""
    enabled: bool | None = None
    """Whether a client stays with its target."""


class TargetsArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(("name", "vpc_id"), SET_BY_MOORINGS)

    port: int
    """The group's port. The targets are registered with 443."""
    protocol: Literal["TCP", "TLS"]
    """How the load balancer talks to the endpoint."""
    target_type: Literal["ip"]
    """The only type that takes an endpoint's addresses."""
    connection_termination: bool | None = None
    """Whether connections end when their target has been taken out."""
    deregistration_delay: int | None = None
    """The seconds for which such a target drains."""
    health_check: One[HealthCheck] | None = None
    """How targets are checked."""
    preserve_client_ip: Literal["true", "false"] | None = None
    """Whether targets see the client's address."""
    proxy_protocol_v2: bool | None = None
    """Whether connections start with a PROXY header."""
    stickiness: One[Stickiness] | None = None
    """Whether a client stays with one target."""
    tags: Tags | None = None
    """Tags beside the account's."""


class AuthenticatorArguments(Arguments):
    api_proxy_uri: Url
    """The backend. A call of `/x` goes to `<api_proxy_uri>/api/x`."""
    certificate_arn: str
    """The ACM certificate of the domain and of the load balancer."""
    cognito_callback_bucket_name: _Bucket
    """The bucket with `token.html` and the logo."""
    domain_name: _Domain
    """The API's custom domain."""
    insights_callback_urls: Many[Url] | None = None
    """With any, the pool gets a second client for users, with these callback URLs."""
    network_interface_ids: Many[_InterfaceId]
    """The endpoint's network interfaces, whose addresses are the load balancer's targets."""
    openshift_ingress_load_balancer_arn: str
    """The network load balancer before the backend, to which the VPC link leads."""
    subnet_ids: Many[SubnetId]
    """The load balancer's subnets, each in another zone."""
    vpc_id: VpcId
    """The VPC of the load balancer and of the endpoint."""
    vpce_id: _EndpointId
    """The only VPC endpoint through which the API answers."""

    lambda_runtime: str | None = None
    """The runtime of both functions. Unset, a new one gets `nodejs22.x`, and an old one stays."""
    user_pool_properties: PoolArguments
    """The pool."""
    user_pool_client_properties: UserClientArguments
    """The clients with which users sign in."""
    pool_client_service_account_common_properties: ServiceClientArguments
    """The seven clients of service accounts."""
    cognito_resource_server_properties: ResourceServerArguments
    """The resource server that has their scopes."""
    lb_properties: BalancerArguments
    """The load balancer."""
    lb_target_group_properties: TargetsArguments
    """Its target group."""
    rest_api_properties: ApiArguments
    """The API."""
    gateway_authorizer_properties: AuthorizerArguments
    """The authorizer of `/{proxy+}`."""
    gateway_method_proxy_any_properties: MethodArguments
    """The method of `/{proxy+}`."""
    gateway_method_get_properties: MethodArguments
    """The methods of `/token` and `/auth`."""
    gateway_method_get_response_properties: ResponseArguments
    """The responses of `/{proxy+}` and `/token`."""
    gateway_method_auth_get_response_properties: ResponseArguments
    """The response of `/auth`, which must have the header `Location`."""
    integration_proxy_properties: ForwardingArguments
    """How `/{proxy+}` reaches the backend."""
    integration_token_properties: ForwardingArguments
    """How `/token` reaches `token.html`."""
    integration_auth_properties: RedirectArguments
    """How `/auth` answers."""
    waf_acl_properties: AclArguments
    """The web ACL."""


class AuthenticatorValues(AuthenticatorArguments, EntryValues):
    OWN = (
        *("defaults", "region", "api_proxy_uri", "certificate_arn", "cognito_callback_bucket_name"),
        *("domain_name", "insights_callback_urls", "network_interface_ids"),
        *("openshift_ingress_load_balancer_arn", "subnet_ids", "vpc_id", "vpce_id", *_NEVER_READ),
    )
    IS_CLOSED_IF_NEW = True
    IGNORED = _NEVER_READ
    TAKES_TAGS = False

    identifier: _Identifier
    region: Region | None = None
    """The callback bucket's region. All else is in the account's `resourcesDefaultRegion`."""
    release_url: str | None = None
    """The name of one archive for both functions, in place of their own."""
    pre_signup_lambda_github_release_url: str | None = None
    sms_role_ext_id: str | None = None
    vpc_arn: str | None = None
