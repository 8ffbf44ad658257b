"""What AWS would refuse of a ROSA authenticator, or would build so that it could not work."""

from collections import Counter

from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kinds.cognito_values import ClientArguments, PoolArguments
from moorings.integrations.aws_resources.kinds.gateway_values import IntegrationArguments
from moorings.integrations.aws_resources.kinds.rosa_layout import SERVICE_SERVER
from moorings.integrations.aws_resources.kinds.rosa_values import (
    AuthenticatorArguments,
    TargetsArguments,
)
from moorings.integrations.aws_resources.kinds.waf_values import AclArguments
from moorings.integrations.aws_resources.objections import (
    Objection,
    Objections,
    foreign_arn,
    outside,
    within,
)

_LOCATION = "method.response.header.Location"
_BY_POOL = "COGNITO_USER_POOLS"
_GROUPS = {"managed_rule_group_statement", "rule_group_reference_statement"}
_OLDER_NAMES = {
    "email_verification_message": "email_message",
    "email_verification_subject": "email_subject",
    "sms_verification_message": "sms_message",
}


def objections(entry: Entry, values: AuthenticatorArguments, region: str) -> Objections:
    yield from foreign_arn("certificate_arn", values.certificate_arn, "acm", region)
    key, ingress = "openshift_ingress_load_balancer_arn", values.openshift_ingress_load_balancer_arn
    if foreign := [*foreign_arn(key, ingress, "elasticloadbalancing", region)]:
        yield from foreign
    elif ":loadbalancer/net/" not in ingress:
        yield Objection(key, "a VPC link needs a network load balancer", "Give the ARN of one.")
    if not values.subnet_ids:
        yield Objection("subnet_ids", "a load balancer needs a subnet", "List one for each zone.")
    for key, found in _by_mapping(values).items():
        yield from within(entry.block(key), found)


def _by_mapping(values: AuthenticatorArguments) -> dict[str, Objections]:
    server, authorizer = (
        values.cognito_resource_server_properties,
        values.gateway_authorizer_properties,
    )
    redirect = values.gateway_method_auth_get_response_properties
    return {
        "user_pool_properties": _of_pool(values.user_pool_properties),
        "user_pool_client_properties": _of_client(values.user_pool_client_properties),
        "pool_client_service_account_common_properties": _of_client(
            values.pool_client_service_account_common_properties
        ),
        "cognito_resource_server_properties": _unless(
            server.identifier == SERVICE_SERVER,
            "identifier",
            f"the service accounts' scopes start with {SERVICE_SERVER}/",
            f"Write `identifier: {SERVICE_SERVER}`.",
        ),
        "lb_target_group_properties": _of_targets(values.lb_target_group_properties),
        "gateway_authorizer_properties": outside(
            authorizer, authorizer_result_ttl_in_seconds=(0, 3600)
        ),
        "gateway_method_proxy_any_properties": _unless(
            values.gateway_method_proxy_any_properties.authorization == _BY_POOL,
            "authorization",
            "the backend would be reached without a token of the pool",
            f"Write `authorization: {_BY_POOL}`.",
        ),
        "gateway_method_get_properties": _unless(
            values.gateway_method_get_properties.authorization != _BY_POOL,
            "authorization",
            "/auth and /token have no authorizer",
            "Write `authorization: NONE`.",
        ),
        "gateway_method_auth_get_response_properties": _unless(
            _LOCATION in (redirect.response_parameters or ()),
            "response_parameters",
            "/auth redirects, so its response needs the header Location",
            f"Add `{_LOCATION}: true` to `response_parameters`.",
        ),
        "integration_proxy_properties": _of_link(values.integration_proxy_properties, "VPC_LINK"),
        "integration_token_properties": _of_link(values.integration_token_properties, "INTERNET"),
        "integration_auth_properties": _of_link(values.integration_auth_properties, "INTERNET"),
        "waf_acl_properties": _of_acl(values.waf_acl_properties),
    }


def _unless(is_sound: object, at: str, message: str, remedy: str) -> Objections:
    if not is_sound:
        yield Objection(at, message, remedy)


def _of_pool(pool: PoolArguments) -> Objections:
    if pool.alias_attributes and pool.username_attributes:
        message = "a pool has either `alias_attributes` or `username_attributes`"
        yield Objection("alias_attributes", message, "Keep one.")
    tokens = pool.software_token_mfa_configuration
    has_factor = (
        pool.sms_configuration or pool.email_mfa_configuration or (tokens and tokens.enabled)
    )
    if pool.mfa_configuration in ("ON", "OPTIONAL") and not has_factor:
        remedy = "Add `software_token_mfa_configuration: {enabled: true}`, or another."
        yield Objection("mfa_configuration", "the pool has no second factor", remedy)
    if "phone_number" in (pool.auto_verified_attributes or ()) and not pool.sms_configuration:
        message = "a phone number is verified by SMS"
        yield Objection("auto_verified_attributes", message, "Add `sms_configuration`.")
    email = pool.email_configuration
    if email and email.email_sending_account == "DEVELOPER" and not email.source_arn:
        yield Objection("email_configuration", "SES needs an identity", "Add `source_arn`.")
    if policy := pool.password_policy:
        found = outside(policy, minimum_length=(6, 99), temporary_password_validity_days=(0, 365))
        yield from (one._replace(at="password_policy") for one in found)
    for older, newer in _OLDER_NAMES.items():
        if getattr(pool, older) and getattr(pool.verification_message_template, newer, None):
            message = f"`verification_message_template` has `{newer}` too"
            yield Objection(older, message, "Keep one.")


def _of_client(client: ClientArguments) -> Objections:
    yield from outside(
        client,
        access_token_validity=(5, 1440),
        id_token_validity=(5, 1440),
        refresh_token_validity=(1, 3650),
        auth_session_validity=(3, 15),
    )
    flows = {*(client.allowed_oauth_flows or ())}
    if "client_credentials" in flows and len(flows) > 1:
        message = "`client_credentials` cannot be combined with another flow"
        yield Objection("allowed_oauth_flows", message, "Keep one.")
    elif "client_credentials" in flows and not client.generate_secret:
        message = "`client_credentials` needs a secret"
        yield Objection("allowed_oauth_flows", message, "Set `generate_secret: true`.")
    if client.allowed_oauth_flows_user_pool_client and not flows:
        key = "allowed_oauth_flows_user_pool_client"
        yield Objection(key, "OAuth is on, with no flow", "List one in `allowed_oauth_flows`.")


def _of_targets(group: TargetsArguments) -> Objections:
    yield from outside(group, port=(1, 65535), deregistration_delay=(0, 3600))
    check = group.health_check
    if check and check.protocol == "TCP" and (check.path or check.matcher):
        yield Objection("health_check", "a TCP check has no `path` or `matcher`", "Remove them.")
    if group.protocol == "TLS" and group.stickiness and group.stickiness.enabled is not False:
        yield Objection("stickiness", "a TLS target group cannot be sticky", "Remove it.")


def _of_link(integration: IntegrationArguments, needed: str) -> Objections:
    if (integration.connection_type or "INTERNET") != needed:
        message = "only the integration of /{proxy+} has a VPC link, and it must use that"
        yield Objection("connection_type", message, f"Write `connection_type: {needed}`.")


def _of_acl(acl: AclArguments) -> Objections:
    if len(acl.default_action) != 1:
        remedy = "Write `allow: {}` or `block: {}`."
        yield Objection("default_action", "a web ACL needs one default action", remedy)
    for field in ("name", "priority"):
        for value, uses in Counter(rule[field] for rule in acl.rules or ()).items():
            if uses > 1:
                yield Objection("rule", f"{uses} rules have the {field} {value}", "Change one.")
    for rule in acl.rules or ():
        needed = "override_action" if _GROUPS & {*rule.get("statement", ())} else "action"
        if rule.keys() & {"action", "override_action"} != {needed} or len(rule[needed]) != 1:
            example = "none" if needed == "override_action" else "block"
            remedy = f"Write `{needed}: {{{example}: {{}}}}`, for example."
            yield Objection(
                "rule", f"rule {rule['name']} needs one `{needed}`, and no other", remedy
            )
