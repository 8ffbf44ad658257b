"""Both kinds of the ROSA authenticator: as an inventory, and as Terraform would have them.

The configuration has qontract-reconcile's addresses and values, and shares no code with ours. It
differs in its order, so that one apply builds it, in the text of the deployment's trigger, and in
having the logo and the interfaces' addresses as plain values.
"""

import base64
import copy
import io
import json
from collections import defaultdict

from tests.support import archives
from tests.support.namespaces import UID, Desk, Shop

BUCKET, LOGO_KEY = "login-pages", "Logo-RedHat-B-Color-RGB.png"
LOGO = b"\x89PNG\r\n\x1a\n" + bytes(300)
ARCHIVES = ("cognito-pre-signup", "cognito-pre-token")
PAGE = f"https://{BUCKET}.s3.us-east-1.amazonaws.com/token.html"
OLD_HOST, OUR_HOST = "auth-fips.us-gov-west-1", "auth.us-east-1"
"""qontract-reconcile's sign-in link names the first in every region."""
LOCATION = "method.response.header.Location"
INGRESS = f"arn:aws:elasticloadbalancing:us-east-1:{UID}:loadbalancer/net/ingress/0123456789abcdef"
ZONES = {"subnet-0a": "a", "subnet-0b": "b", "subnet-0c": "a"}
INTERFACES = {"eni-0a": "10.9.0.10", "eni-0b": "10.9.1.10"}

ENDPOINT_DEFAULTS = {
    "vpce_security_group_rule_common_properties": {
        "from_port": 443,
        "to_port": 443,
        "protocol": "tcp",
    },
    "vpc_endpoint_properties": {
        "service_name": "com.amazonaws.us-east-1.execute-api",
        "vpc_endpoint_type": "Interface",
        "private_dns_enabled": False,
    },
}


def _seen_as(name):
    flags = {"cloudwatch_metrics_enabled": True, "sampled_requests_enabled": False}
    return {"visibility_config": flags | {"metric_name": name}}


_COMMON_RULES = {"name": "AWSManagedRulesCommonRuleSet", "vendor_name": "AWS"}
_ELSEWHERE = {"not_statement": {"statement": {"geo_match_statement": {"country_codes": ["US"]}}}}
DEFAULTS = {
    "user_pool_properties": {
        "username_attributes": ["email"],
        "admin_create_user_config": {"allow_admin_create_user_only": True},
        "mfa_configuration": "ON",
        "software_token_mfa_configuration": {"enabled": True},
        "password_policy": {"minimum_length": 14, "temporary_password_validity_days": 3},
        "schema": [
            {
                "name": "org_id",
                "attribute_data_type": "String",
                "mutable": True,
                "string_attribute_constraints": {"min_length": 1, "max_length": 64},
            }
        ],
    },
    "user_pool_client_properties": {
        "allowed_oauth_flows": ["code"],
        "allowed_oauth_flows_user_pool_client": True,
        "allowed_oauth_scopes": ["email", "openid", "gateway/AccessToken"],
        "supported_identity_providers": ["COGNITO"],
        "access_token_validity": 15,
    },
    "cognito_resource_server_properties": {"identifier": "ocm", "name": "OCM"},
    "pool_client_service_account_common_properties": {
        "allowed_oauth_flows": ["client_credentials"],
        "allowed_oauth_flows_user_pool_client": True,
        "generate_secret": True,
    },
    "rest_api_properties": {"description": "Signs users in"},
    "gateway_authorizer_properties": {"type": "COGNITO_USER_POOLS"},
    "gateway_method_proxy_any_properties": {
        "http_method": "ANY",
        "authorization": "COGNITO_USER_POOLS",
        "authorization_scopes": ["gateway/AccessToken"],
        "request_parameters": {"method.request.path.proxy": True},
    },
    "gateway_method_get_properties": {"http_method": "GET", "authorization": "NONE"},
    "gateway_method_get_response_properties": {"status_code": 200},
    "gateway_method_auth_get_response_properties": {
        "status_code": 302,
        "response_parameters": {LOCATION: True},
    },
    "integration_proxy_properties": {
        "type": "HTTP_PROXY",
        "connection_type": "VPC_LINK",
        "request_parameters": {"integration.request.path.proxy": "method.request.path.proxy"},
    },
    "integration_token_properties": {"type": "HTTP_PROXY"},
    "integration_auth_properties": {
        "type": "MOCK",
        "request_templates": {"application/json": '{"statusCode": 302}\n'},
    },
    "waf_acl_properties": {
        "scope": "REGIONAL",
        "default_action": {"allow": {}},
        "rule": [
            {
                "name": "common",
                "priority": 1,
                "override_action": {"none": {}},
                "statement": {"managed_rule_group_statement": _COMMON_RULES},
                **_seen_as("common"),
            },
            {
                "name": "abroad",
                "priority": 2,
                "action": {"block": {}},
                "statement": _ELSEWHERE,
                **_seen_as("abroad"),
            },
            {
                "name": "flood",
                "priority": 3,
                "action": {"block": {}},
                "statement": {"rate_based_statement": {"limit": 1000}},
                **_seen_as("flood"),
            },
        ],
        **_seen_as("all"),
    },
    "lb_target_group_properties": {"port": 443, "protocol": "TLS", "target_type": "ip"},
    "lb_properties": {"load_balancer_type": "network", "internal": True},
}
ENDPOINT = {"vpc_id": "vpc-0a", "subnet_ids": ["subnet-0b", "subnet-0a"]}
AUTHENTICATOR = ENDPOINT | {
    "api_proxy_uri": "https://ocm.example.com",
    "cognito_callback_bucket_name": BUCKET,
    "certificate_arn": f"arn:aws:acm:us-east-1:{UID}:certificate/0a1b",
    "domain_name": "login.example.com",
    "vpce_id": "vpce-0a",
    "network_interface_ids": ["eni-0a", "eni-0b"],
    "openshift_ingress_load_balancer_arn": INGRESS,
    "insights_callback_urls": ["https://console.example.com/"],
}


def with_endpoint(shop=None, name="door", **fields):
    defaults = copy.deepcopy(ENDPOINT_DEFAULTS)
    given = copy.deepcopy(ENDPOINT) | fields
    return (shop or Shop()).add("rosa-authenticator-vpce", name, defaults=defaults, **given)


def with_authenticator(shop=None, name="login", **fields):
    given = copy.deepcopy(AUTHENTICATOR) | fields
    return (shop or Shop()).add(
        "rosa-authenticator", name, defaults=copy.deepcopy(DEFAULTS), **given
    )


def among(known, filters):
    return [one for one in filters[0]["Values"] if one in known]


def with_own_code(folder):
    """The setting `lambda_archives`, with another zip file for each function."""
    return {name: archives.listed(folder, name, text=name)[name] for name in ARCHIVES}


def furnished(desk, folder, *further_archives):
    """Gives a desk the subnets, the interfaces, the logo and the archives."""
    desk.aws.answers |= {
        "describe_subnets": lambda Filters: {
            "Subnets": [
                {"SubnetId": s, "AvailabilityZone": ZONES[s]} for s in among(ZONES, Filters)
            ]
        },
        "describe_network_interfaces": lambda Filters: {
            "NetworkInterfaces": [
                {"NetworkInterfaceId": one, "PrivateIpAddress": INTERFACES[one]}
                for one in among(INTERFACES, Filters)
            ]
        },
        "get_object": lambda **_: {"Body": io.BytesIO(LOGO)},
    }
    listed, context = archives.listed(folder, *ARCHIVES, *further_archives), desk.context
    desk.context = lambda shop, **more: context(shop, **{"lambda_archives": listed} | more)
    return desk


def resources(folder):
    """What both kinds declare on Pulumi's mocks."""
    folder.mkdir()
    desk = furnished(Desk(folder / "inventory"), folder)
    return desk.resources(with_authenticator(with_endpoint()))


class Configuration:
    def __init__(self):
        self.resources = defaultdict(dict)

    def add(self, address, *blocks, **arguments):
        """Returns a function that gives a reference to an attribute of the new resource."""
        kind, name = f"aws_{address}".split(".")
        self.resources[kind][name] = {
            k: v for block in (*blocks, arguments) for k, v in block.items()
        }
        return lambda attribute="id": f"${{{kind}.{name}.{attribute}}}"

    def whole(self):
        provider = {"region": "us-east-1", "default_tags": {"tags": {"app": "app-sre-infra"}}}
        return {"provider": {"aws": provider}, "resource": self.resources}


def in_terraform(endpoint, entry, addresses, listed, host=OLD_HOST):
    """For the entries `door` and `login`, given the interfaces' addresses and the archives."""
    config = Configuration()
    _endpoint(config.add, endpoint)
    pool, client = _pool(config.add, entry, listed)
    _balancer(config.add, entry, addresses)
    api, stage = _api(config.add, entry, pool, sign_in_link(client(), host))
    _logs_and_firewall(config.add, api, stage)
    return config.whole()


def _endpoint(add, entry):
    group = add(
        "security_group.api_gw_vpce",
        name="door-vpce-sg",
        description="Control access to the API Gateway VPC endpoint",
        vpc_id=entry["vpc_id"],
        tags={"Name": "ocm-door-api-gateway-vpce-sg"},
    )
    shared = ENDPOINT_DEFAULTS["vpce_security_group_rule_common_properties"]
    for name, way, cidr in (("in", "ingress", "10.0.0.0/8"), ("out", "egress", "0.0.0.0/0")):
        own = {"type": way, "security_group_id": group(), "cidr_blocks": [cidr]}
        add(f"security_group_rule.vpce_{name}bound", shared, own)
    endpoint = add(
        "vpc_endpoint.api_gw",
        ENDPOINT_DEFAULTS["vpc_endpoint_properties"],
        vpc_id=entry["vpc_id"],
        security_group_ids=[group()],
        tags={"Name": "door-vpce"},
    )
    for subnet in entry["subnet_ids"]:
        address = f"vpc_endpoint_subnet_association.api_gw_{subnet}"
        add(address, vpc_endpoint_id=endpoint(), subnet_id=subnet)


def _document(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def _trust(service):
    principal = {"Service": f"{service}.amazonaws.com"}
    return _document({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal})


_SERVICES = {
    "ocm_ams": ("AccountManagement", "AMS service account"),
    "ocm_cs": ("ClusterService", "CS service account"),
    "ocm_osl": ("ServiceLogService", "OSL service account"),
    "ocm_backplane_cli": ("BackplaneCLI", "Backplane CLI access"),
    "ocm_backplane_api": ("BackplaneService", "Backplane API service account"),
    "ocm_insights": ("InsightsServiceAccount", "Insights service account"),
    "osdfm": ("OSDFleetManagerService", "Fleet Manager service account"),
}


def _pool(add, entry, listed):
    role = add(
        "iam_role.lambda_role",
        name="ocm-login-cognito-lambda-role",
        path="/service-role/",
        assume_role_policy=_trust("lambda"),
        managed_policy_arns=["arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"],
        force_detach_policies=False,
        max_session_duration=3600,
    )

    def code(when):
        file = listed[f"cognito-pre-{when}"]["source"]
        return {"filename": file, "source_code_hash": f'${{filebase64sha256("{file}")}}'}

    functions = {
        when: add(
            f"lambda_function.cognito_pre_{when}",
            code(when),
            function_name=f"ocm-login-cognito-pre-{when}",
            runtime="nodejs18.x",
            handler="index.handler",
            role=role("arn"),
            tracing_config={"mode": "PassThrough"},
        )
        for when in ("signup", "token")
    }
    signup, token = (function("arn") for function in functions.values())
    pool = add(
        "cognito_user_pool.pool",
        DEFAULTS["user_pool_properties"],
        name="ocm-login-pool",
        lambda_config={"pre_sign_up": signup, "pre_token_generation": token},
    )
    for when, function in functions.items():
        add(
            f"lambda_permission.cognito_pre_{when}_permission",
            action="lambda:InvokeFunction",
            principal="cognito-idp.amazonaws.com",
            function_name=function("function_name"),
            source_arn=pool("arn"),
        )
    inside = {"user_pool_id": pool()}
    domain = add("cognito_user_pool_domain.userpool_domain", inside, domain="ocm-login-domain")
    add(
        "cognito_user_pool_ui_customization.userpool_ui",
        user_pool_id=domain("user_pool_id"),
        image_file=base64.b64encode(LOGO).decode(),
    )

    def server(name, scopes, arguments):
        listed = [{"scope_name": scope, "scope_description": text} for scope, text in scopes]
        address = f"cognito_resource_server.userpool_{name}_resource_server"
        add(address, inside, arguments, scope=listed)
        return {"depends_on": [f"aws_{address}"]}

    text = "Scope used to support Access Token authorization in API Gateway"
    named = {"name": "API Gateway", "identifier": "gateway"}
    for_users = server("gateway", [("AccessToken", text)], named)
    teams = [(team, team) for team in ("AppSRE", "SREPAutomation", "SREPDeveloper", "SREPLead")]
    named = DEFAULTS["cognito_resource_server_properties"]
    for_services = server("service", [*teams, *_SERVICES.values()], named)
    units = {"access_token": "minutes", "id_token": "minutes", "refresh_token": "days"}
    every = inside | {"token_validity_units": [units]}
    for name, (scope, _) in _SERVICES.items():
        add(
            f"cognito_user_pool_client.{name}_service_account",
            every | for_services | DEFAULTS["pool_client_service_account_common_properties"],
            name=f"ocm-login-{name.removeprefix('ocm_').replace('_', '-')}-service-account",
            allowed_oauth_scopes=[f"ocm/{scope}"],
        )
    every |= for_users | DEFAULTS["user_pool_client_properties"]
    urls, address = entry["insights_callback_urls"], "cognito_user_pool_client.{}userpool_client"
    add(address.format("ins_"), every, name="insights-login-pool-client", callback_urls=urls)
    return pool, add(address.format(""), every, name="ocm-login-pool-client", callback_urls=[PAGE])


def _balancer(add, entry, addresses):
    given = DEFAULTS["lb_target_group_properties"]
    group = add(
        "lb_target_group.vpce_target_group", given, name="login-vpce-tg", vpc_id=entry["vpc_id"]
    )
    for number, address in enumerate(addresses):
        target = {"target_group_arn": group("arn"), "target_id": address, "port": 443}
        add(f"lb_target_group_attachment.vpce_attachment_{number}", target)
    nlb = add("lb.api_gw", DEFAULTS["lb_properties"], name="login-nlb", subnets=entry["subnet_ids"])
    add(
        "lb_listener.nlb_listener",
        load_balancer_arn=nlb("arn"),
        port="443",
        protocol="TLS",
        certificate_arn=entry["certificate_arn"],
        ssl_policy="ELBSecurityPolicy-TLS13-1-2-2021-06",
        default_action={"type": "forward", "target_group_arn": group("arn")},
    )


def sign_in_link(client_id, host=OUR_HOST):
    return (
        f"'https://ocm-login-domain.{host}.amazoncognito.com/oauth2/authorize"
        f"?client_id={client_id}&response_type=code&scope=email+openid+gateway/AccessToken"
        f"&redirect_uri={PAGE}'"
    )


def _api(add, entry, pool, sign_in):
    def part(address, *blocks, **arguments):
        return add(f"api_gateway_{address}", *blocks, **arguments)

    link = part("vpc_link.vpc_link", name="login-vpc-link", target_arns=[INGRESS])
    private = {"types": ["PRIVATE"], "vpc_endpoint_ids": [entry["vpce_id"]]}
    given = DEFAULTS["rest_api_properties"]
    api = part("rest_api.gw_api", given, name="login-rest-api", endpoint_configuration=private)
    inside = {"rest_api_id": api()}
    authorizer = part(
        "authorizer.gw_authorizer",
        inside | DEFAULTS["gateway_authorizer_properties"],
        name="login-authorizer",
        provider_arns=[pool("arn")],
    )
    for route, verb, path in (
        ("proxy", "any", "{proxy+}"),
        ("token", "get", "token"),
        ("auth", "get", "auth"),
    ):
        below = {"parent_id": api("root_resource_id"), "path_part": path}
        place = inside | {"resource_id": part(f"resource.gw_resource_{route}", inside, below)()}
        given, backend = DEFAULTS["gateway_method_get_properties"], {}
        if route == "proxy":
            given = DEFAULTS["gateway_method_proxy_any_properties"] | {
                "authorizer_id": authorizer()
            }
            backend = {"uri": f"{entry['api_proxy_uri']}/api/{{proxy}}", "connection_id": link()}
        place |= {
            "http_method": part(f"method.gw_method_{route}_{verb}", place, given)("http_method")
        }
        if route != "auth":
            backend = {"uri": PAGE, "integration_http_method": place["http_method"]} | backend
        given = DEFAULTS[f"gateway_method_{'auth_' * (route == 'auth')}get_response_properties"]
        response = part(f"method_response.gw_method_{route}_{verb}_response", place, given)
        given = DEFAULTS[f"integration_{route}_properties"]
        part(f"integration.gw_integration_{route}", place, backend, given)
        part(
            f"integration_response.gw_integration_response_{route}",
            place,
            {"response_parameters": {LOCATION: sign_in}} if route == "auth" else {},
            status_code=response("status_code"),
            depends_on=[f"aws_api_gateway_integration.gw_integration_{route}"],
        )
    calls = {
        "Principal": "*",
        "Action": "execute-api:Invoke",
        "Resource": f"{api('execution_arn')}/*",
    }
    others = {"Condition": {"StringNotEquals": {"aws:SourceVpce": entry["vpce_id"]}}}
    policy = _document(calls | {"Effect": "Allow"}, calls | others | {"Effect": "Deny"})
    part("rest_api_policy.gw_api_policy", inside, policy=policy)
    last = "aws_api_gateway_integration_response.gw_integration_response_auth"
    deployment = part(
        "deployment.gw_deployment",
        inside,
        triggers={"redeployment": f"${{jsonencode({last})}}"},
        lifecycle={"create_before_destroy": True},
        depends_on=["aws_api_gateway_rest_api_policy.gw_api_policy"],
    )
    stage = part("stage.gw_stage", inside, deployment_id=deployment(), stage_name="api")
    domain = part(
        "domain_name.domain",
        domain_name=entry["domain_name"],
        regional_certificate_arn=entry["certificate_arn"],
        endpoint_configuration={"types": ["REGIONAL"]},
    )
    mapped = {
        "api_id": api(),
        "stage_name": stage("stage_name"),
        "domain_name": domain("domain_name"),
    }
    part("base_path_mapping.catch_all", mapped)
    part("base_path_mapping.api", mapped, base_path="api")
    return api, stage


def _logs_and_firewall(add, api, stage):
    acl = add("wafv2_web_acl.api_waf", DEFAULTS["waf_acl_properties"], name="login-waf")
    guarded = {"resource_arn": stage("arn"), "web_acl_arn": acl("arn")}
    add("wafv2_web_acl_association.api_waf_association", guarded)
    year = {"retention_in_days": 365}
    logs = add("cloudwatch_log_group.waf_log_group", year, name="aws-waf-logs-login")
    add(
        "wafv2_web_acl_logging_configuration.waf_logging_configuration",
        resource_arn=acl("arn"),
        log_destination_configs=[logs("arn")],
        redacted_fields={"single_header": {"name": "authorization"}},
    )
    trusting = {"assume_role_policy": _trust("apigateway")}
    role = add("iam_role.cloudwatch_assume_role", trusting, name="login-cloudwatch-role")
    verbs = "CreateLogGroup CreateLogStream DescribeLogGroups DescribeLogStreams PutLogEvents"
    actions = [f"logs:{verb}" for verb in f"{verbs} GetLogEvents FilterLogEvents".split()]
    text = _document({"Effect": "Allow", "Action": actions, "Resource": ["*"]})
    policy = add("iam_policy.cloudwatch", name="login-cloudwatch-policy", policy=text)
    add("iam_role_policy_attachment.cloudwatch", role=role(), policy_arn=policy("arn"))
    add("api_gateway_account.apigw", cloudwatch_role_arn=role("arn"))
    add("cloudwatch_log_group.api_gw_access", year, name=f"API-Gateway-Execution-Logs_{api()}/api")
    limits = {"throttling_burst_limit": 5000, "throttling_rate_limit": 10000}
    add(
        "api_gateway_method_settings.gw_api",
        rest_api_id=api(),
        stage_name=stage("stage_name"),
        method_path="*/*",
        settings=limits | {"logging_level": "INFO"},
        depends_on=["aws_cloudwatch_log_group.api_gw_access", "aws_api_gateway_account.apigw"],
    )
