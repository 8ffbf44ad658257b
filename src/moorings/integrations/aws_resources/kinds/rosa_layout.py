"""Lists the resources of a ROSA authenticator, with all their arguments that are plain values.

The component adds the arguments with which they refer to each other.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.arguments import Arguments
from moorings.integrations.aws_resources.kinds import alb_types as balancer
from moorings.integrations.aws_resources.kinds import cognito_types as cognito
from moorings.integrations.aws_resources.kinds import gateway_types as gateway
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP
from moorings.integrations.aws_resources.kinds.rosa_values import AuthenticatorArguments
from moorings.integrations.aws_resources.lambdas import FUNCTION, PERMISSION
from moorings.integrations.aws_resources.spec import Home

PORT = 443
STAGE_NAME = "api"
TRIGGERS = ("pre-signup", "pre-token")
ROUTES = {"proxy": "{proxy+}", "token": "token", "auth": "auth"}
LAMBDA_POLICY = "service-role/AWSLambdaBasicExecutionRole"
SERVICE_SERVER = "ocm"
DEPLOYED = (
    *(gateway.API, gateway.PATH, gateway.AUTHORIZER, gateway.METHOD, gateway.METHOD_RESPONSE),
    *(gateway.INTEGRATION, gateway.INTEGRATION_RESPONSE),
)
"""The types whose changes reach callers only with a new deployment."""

_LOG_DAYS = 365
_UNITS = {"access_token": "minutes", "id_token": "minutes", "refresh_token": "days"}
# The scopes' texts are in the pools that exist, so other words would show as changes.
_TOKEN_SCOPE = {"AccessToken": "Scope used to support Access Token authorization in API Gateway"}
_SERVICE_SCOPES = {
    **{team: team for team in ("AppSRE", "SREPAutomation", "SREPDeveloper", "SREPLead")},
    "AccountManagement": "AMS service account",
    "BackplaneCLI": "Backplane CLI access",
    "BackplaneService": "Backplane API service account",
    "ClusterService": "CS service account",
    "InsightsServiceAccount": "Insights service account",
    "OSDFleetManagerService": "Fleet Manager service account",
    "ServiceLogService": "OSL service account",
}
_SERVICE_ACCOUNTS = {
    "ams": "AccountManagement",
    "backplane-api": "BackplaneService",
    "backplane-cli": "BackplaneCLI",
    "cs": "ClusterService",
    "insights": "InsightsServiceAccount",
    "osdfm": "OSDFleetManagerService",
    "osl": "ServiceLogService",
}
_LOGGING = (
    *("CreateLogGroup", "CreateLogStream", "DescribeLogGroups", "DescribeLogStreams"),
    *("PutLogEvents", "GetLogEvents", "FilterLogEvents"),
)


class Row(NamedTuple):
    type: str
    slot: str
    """What follows the identifier in its name in state."""
    old_name: str
    """Terraform's name, which lacks the identifier."""
    fixed: Mapping[str, Any] = {}
    given: Arguments | None = None
    """What the defaults file adds."""

    def arguments(self) -> dict[str, Any]:
        return {**(self.given.inputs() if self.given else {}), **self.fixed}


@dataclass(frozen=True)
class Layout:
    identifier: str
    home: Home
    values: AuthenticatorArguments
    bucket_region: str
    addresses: tuple[str, ...]

    def key(self, token: str, slot: str) -> ResourceKey:
        # A region has one such setting, so a second entry must collide with the first.
        return ResourceKey(token, slot if token == gateway.ACCOUNT else f"{self.identifier}-{slot}")

    def rows(self) -> dict[ResourceKey, Row]:
        """Returns every resource, each after those that it is inside of."""
        groups = self._functions(), self._pool(), self._balancer(), self._api(), self._logs()
        return {self.key(row.type, row.slot): row for group in groups for row in group}

    @property
    def token_page(self) -> str:
        bucket = self.values.cognito_callback_bucket_name
        return f"https://{bucket}.s3.{self.bucket_region}.amazonaws.com/token.html"

    @property
    def pool_domain(self) -> str:
        return f"ocm-{self.identifier}-domain"

    def redirect(self, client_id: str) -> dict[str, str]:
        """Returns the parameters of the response that sends a browser to the sign-in page."""
        host = "auth-fips" if self.home.partition == "aws-us-gov" else "auth"
        page = f"https://{self.pool_domain}.{host}.{self.home.region}.amazoncognito.com"
        query = (
            f"client_id={client_id}&response_type=code&scope=email+openid+gateway/AccessToken"
            f"&redirect_uri={self.token_page}"
        )
        return {"method.response.header.Location": f"'{page}/oauth2/authorize?{query}'"}

    def api_policy(self, execution_arn: str) -> str:
        calls = {"Principal": "*", "Action": "execute-api:Invoke", "Resource": f"{execution_arn}/*"}
        elsewhere = {"StringNotEquals": {"aws:SourceVpce": self.values.vpce_id}}
        return iam.document(
            {"Effect": "Allow", **calls}, {"Effect": "Deny", **calls, "Condition": elsewhere}
        )

    def linked(self) -> list[ResourceKey]:
        """Returns the resources whose ids are a part of a deployment."""
        return [
            self.key(cognito.CLIENT, "users"),
            self.key(gateway.AUTHORIZER, "authorizer"),
            self.key(gateway.LINK, "link"),
        ]

    def triggers(self, ids: list[str]) -> dict[str, str]:
        """Returns what makes a new deployment when it changes, given the ids of `linked`."""
        definition = {
            f"{row.type}:{row.slot}": _deployed_part(row)
            for row in self._api()
            if row.type in DEPLOYED
        }
        text = json.dumps([definition, self.redirect(""), ids], sort_keys=True)
        return {"redeployment": hashlib.sha256(text.encode()).hexdigest()[:16]}

    def execution_logs(self, api_id: str) -> str:
        return f"API-Gateway-Execution-Logs_{api_id}/{STAGE_NAME}"

    def _functions(self) -> Iterator[Row]:
        role = {
            "name": f"ocm-{self.identifier}-cognito-lambda-role",
            "path": "/service-role/",
            "assume_role_policy": iam.trusting("lambda.amazonaws.com"),
        }
        yield Row(iam.ROLE, "lambda", "lambda_role", role)
        attached = {"policy_arn": self.home.aws_policy(LAMBDA_POLICY)}
        yield Row(iam.ROLE_ATTACHMENT, "lambda", "lambda_role", attached)
        for trigger in TRIGGERS:
            old = f"cognito_{trigger.replace('-', '_')}"
            function = {
                "name": f"ocm-{self.identifier}-cognito-{trigger}",
                "handler": "index.handler",
                "tracing_config": {"mode": "PassThrough"},
            }
            yield Row(FUNCTION, trigger, old, function)

    def _pool(self) -> Iterator[Row]:
        name, values = self.identifier, self.values
        pool = {"name": f"ocm-{name}-pool"}
        yield Row(cognito.POOL, "pool", "pool", pool, values.user_pool_properties)
        for trigger in TRIGGERS:
            permission = {
                "statement_id": f"cognito-{trigger}",
                "action": "lambda:InvokeFunction",
                "principal": "cognito-idp.amazonaws.com",
            }
            old = f"cognito_{trigger.replace('-', '_')}_permission"
            yield Row(PERMISSION, trigger, old, permission)
        yield Row(cognito.POOL_DOMAIN, "pool", "userpool_domain", {"domain": self.pool_domain})
        yield Row(cognito.LOOK, "pool", "userpool_ui")
        server = {"name": "API Gateway", "identifier": "gateway", **_scopes(_TOKEN_SCOPE)}
        yield Row(cognito.SERVER, "gateway", "userpool_gateway_resource_server", server)
        yield Row(
            cognito.SERVER,
            "services",
            "userpool_service_resource_server",
            _scopes(_SERVICE_SCOPES),
            values.cognito_resource_server_properties,
        )
        yield from self._clients()

    def _clients(self) -> Iterator[Row]:
        name, values = self.identifier, self.values

        def client(slot: str, old: str, given: Arguments, **fixed: Any) -> Row:
            return Row(cognito.CLIENT, slot, old, fixed | {"token_validity_units": _UNITS}, given)

        of_users, urls = values.user_pool_client_properties, [self.token_page]
        yield client(
            "users", "userpool_client", of_users, name=f"ocm-{name}-pool-client", callback_urls=urls
        )
        if urls := [*(values.insights_callback_urls or ())]:
            title = f"insights-{name}-pool-client"
            yield client(
                "insights-users", "ins_userpool_client", of_users, name=title, callback_urls=urls
            )
        for service, scope in _SERVICE_ACCOUNTS.items():
            prefix = "" if service == "osdfm" else "ocm_"
            yield client(
                service,
                f"{prefix}{service.replace('-', '_')}_service_account",
                values.pool_client_service_account_common_properties,
                name=f"ocm-{name}-{service}-service-account",
                allowed_oauth_scopes=[f"{SERVICE_SERVER}/{scope}"],
            )

    def _balancer(self) -> Iterator[Row]:
        name, values = self.identifier, self.values
        group = {"name": f"{name}-vpce-tg", "vpc_id": values.vpc_id}
        given = values.lb_target_group_properties
        yield Row(balancer.TARGET_GROUP, "vpce-tg", "vpce_target_group", group, given)
        for address in self.addresses:
            yield Row(balancer.ATTACHMENT, address, "", {"target_id": address, "port": PORT})
        own = {"name": f"{name}-nlb", "subnets": [*values.subnet_ids]}
        yield Row(balancer.BALANCER, "nlb", "api_gw", own, values.lb_properties)
        listener = {
            "port": PORT,
            "protocol": "TLS",
            "certificate_arn": values.certificate_arn,
            "ssl_policy": "ELBSecurityPolicy-TLS13-1-2-2021-06",
        }
        yield Row(balancer.LISTENER, "nlb", "nlb_listener", listener)

    def _api(self) -> Iterator[Row]:
        name, values = self.identifier, self.values
        link = {
            "name": f"{name}-vpc-link",
            "target_arn": values.openshift_ingress_load_balancer_arn,
        }
        yield Row(gateway.LINK, "link", "vpc_link", link)
        private = {"types": "PRIVATE", "vpc_endpoint_ids": [values.vpce_id]}
        api = {"name": f"{name}-rest-api", "endpoint_configuration": private}
        yield Row(gateway.API, "api", "gw_api", api, values.rest_api_properties)
        yield Row(gateway.API_POLICY, "api", "gw_api_policy")
        authorizer, given = {"name": f"{name}-authorizer"}, values.gateway_authorizer_properties
        yield Row(gateway.AUTHORIZER, "authorizer", "gw_authorizer", authorizer, given)
        for route in ROUTES:
            yield from self._route(route)
        yield Row(gateway.DEPLOYMENT, "api", "gw_deployment")
        yield Row(gateway.STAGE, "api", "gw_stage", {"stage_name": STAGE_NAME})
        domain = {
            "domain_name": values.domain_name,
            "regional_certificate_arn": values.certificate_arn,
            "endpoint_configuration": {"types": "REGIONAL"},
        }
        yield Row(gateway.DOMAIN, "domain", "domain", domain)
        yield Row(gateway.MAPPING, "root", "catch_all")
        yield Row(gateway.MAPPING, "api", "api", {"base_path": STAGE_NAME})
        yield Row(gateway.ACL, "waf", "api_waf", {"name": f"{name}-waf"}, values.waf_acl_properties)
        yield Row(gateway.ACL_ASSOCIATION, "waf", "api_waf_association")

    def _route(self, route: str) -> Iterator[Row]:
        values = self.values
        method, old = values.gateway_method_get_properties, f"gw_method_{route}_get"
        response = values.gateway_method_get_response_properties
        backend: Arguments = values.integration_token_properties
        uri: str | None = self.token_page
        if route == "proxy":
            method, old = values.gateway_method_proxy_any_properties, "gw_method_proxy_any"
            backend, uri = (
                values.integration_proxy_properties,
                f"{values.api_proxy_uri}/api/{{proxy}}",
            )
        elif route == "auth":
            response = values.gateway_method_auth_get_response_properties
            backend, uri = values.integration_auth_properties, None
        forwarding = {"uri": uri, "integration_http_method": method.http_method} if uri else {}
        yield Row(gateway.PATH, route, f"gw_resource_{route}", {"path_part": ROUTES[route]})
        yield Row(gateway.METHOD, route, old, {}, method)
        yield Row(gateway.METHOD_RESPONSE, route, f"{old}_response", {}, response)
        yield Row(gateway.INTEGRATION, route, f"gw_integration_{route}", forwarding, backend)
        yield Row(gateway.INTEGRATION_RESPONSE, route, f"gw_integration_response_{route}")

    def _logs(self) -> Iterator[Row]:
        name, kept = self.identifier, {"retention_in_days": _LOG_DAYS}
        yield Row(LOG_GROUP, "waf", "waf_log_group", {"name": f"aws-waf-logs-{name}", **kept})
        hidden = {"redacted_fields": [{"single_header": {"name": "authorization"}}]}
        yield Row(gateway.ACL_LOGGING, "waf", "waf_logging_configuration", hidden)
        role = {
            "name": f"{name}-cloudwatch-role",
            "assume_role_policy": iam.trusting("apigateway.amazonaws.com"),
        }
        yield Row(iam.ROLE, "logging", "cloudwatch_assume_role", role)
        writing = iam.document(iam.allow([f"logs:{action}" for action in _LOGGING], ["*"]))
        policy = {"name": f"{name}-cloudwatch-policy", "policy": writing}
        yield Row(iam.POLICY, "logging", "cloudwatch", policy)
        yield Row(iam.ROLE_ATTACHMENT, "logging", "cloudwatch")
        yield Row(gateway.ACCOUNT, "apigw", "apigw")
        yield Row(LOG_GROUP, "api", "api_gw_access", kept)
        limits = {"throttling_burst_limit": 5000, "throttling_rate_limit": 10000}
        settings = {"method_path": "*/*", "settings": {"logging_level": "INFO", **limits}}
        yield Row(gateway.STAGE_SETTINGS, "api", "gw_api", settings)


def _deployed_part(row: Row) -> dict[str, Any]:
    return {k: v for k, v in row.arguments().items() if k not in ("tags", "description")}


def _scopes(described: Mapping[str, str]) -> dict[str, Any]:
    return {"scopes": [{"scope_name": k, "scope_description": v} for k, v in described.items()]}
