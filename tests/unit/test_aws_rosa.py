"""The two kinds of the ROSA authenticator, with neither engine nor cloud."""

import base64
import hashlib
import io
import json
from dataclasses import replace

import pytest

from moorings.contract.desired import Proposal
from moorings.contract.differences import differences
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldState
from moorings.integrations.aws_resources.kinds import cognito_types, gateway_types
from moorings.problems import errors_in
from tests.support import rosa
from tests.support.adoption import old_state
from tests.support.provider import real_provider

LOGIN = "rosa-authenticator/login"


@pytest.fixture
def zips(tmp_path_factory):
    return tmp_path_factory.mktemp("zips")


@pytest.fixture
def desk(desk, zips):
    return rosa.furnished(desk, zips)


def both():
    return rosa.with_authenticator(rosa.with_endpoint())


def said(desk, shop, **settings):
    return [(p.code, p.message) for p in errors_in(desk.desire(shop, **settings).problems)]


def edited(shop, identifier, path, value):
    *above, last = path.split("/")
    place = shop.defaults(identifier) if above else shop.listed(identifier)
    for step in above:
        place = place[int(step) if step.isdigit() else step]
    place[last] = value
    return shop


RULES, POINT = "vpce_security_group_rule_common_properties", "vpc_endpoint_properties"
FAULTS = {
    "door": [
        (f"{RULES}/cidr_blocks", "10.1.0.0/16", "Moorings sets this"),
        (f"{RULES}/to_port", 80, "below `from_port`"),
        (f"{RULES}/protocol", "all", "every port"),
        (f"{POINT}/vpc_endpoint_type", "Gateway", "Interface"),
        (f"{POINT}/service_name", "com.amazonaws.eu-west-1.execute-api", "another region"),
    ],
    "login": [
        ("identifier", "my-cognito", "sign-in domain"),
        ("certificate_arn", "arn:aws:acm:eu-west-1:1:certificate/a", "needs it in us-east-1"),
        ("openshift_ingress_load_balancer_arn", rosa.INGRESS.replace("/net/", "/app/"), "network"),
        ("user_pool_properties/alias_attributes", "email", "either"),
        ("user_pool_client_properties/access_token_validity", 1, "Use 5 to 1440"),
        ("cognito_resource_server_properties/identifier", "other", "identifier: ocm"),
        ("gateway_method_proxy_any_properties/authorization", "NONE", "without a token"),
        ("integration_proxy_properties/connection_type", "INTERNET", "VPC_LINK"),
        ("waf_acl_properties/rule/0/priority", "first", "a whole number"),
        ("waf_acl_properties/rule/1/statement/geo_mach_statement", "x", "geo_match_statement"),
    ],
}


@pytest.mark.parametrize(
    ("name", "path", "value", "words"), [(n, *one) for n, found in FAULTS.items() for one in found]
)
def test_a_fault_is_told_with_its_line(check, line_at, name, path, value, words):
    shop = rosa.with_endpoint() if name == "door" else rosa.with_authenticator()
    [problem] = check(edited(shop, name, path, value))
    assert words in f"{problem.message} {problem.remedy}"
    assert line_at(problem) == f"{path.rpartition('/')[2]}: {value}"


def test_rules_of_a_web_acl_are_checked_together(check):
    shop = edited(rosa.with_authenticator(), "login", "waf_acl_properties/rule/1/priority", 1)
    del shop.defaults("login")["waf_acl_properties"]["rule"][0]["override_action"]
    assert [problem.message for problem in check(shop)] == [
        "login: 2 rules have the priority 1",
        "login: rule common needs one `override_action`, and no other",
    ]


def test_an_account_has_one_authenticator_and_any_number_of_endpoints(check):
    shop = rosa.with_authenticator(rosa.with_endpoint(both(), "gate"), "second", domain_name="a.b")
    [problem] = check(shop)
    assert (problem.code, problem.message[:22]) == ("duplicate_resource", "API logging role apigw")


@pytest.mark.slow
def test_region_moves_no_resource_and_names_the_buckets(desk):
    shop = rosa.with_authenticator(rosa.with_endpoint(region="eu-west-1"), region="eu-west-1")
    assert [problem.code for problem in desk.desire(shop).problems] == ["no_effect"]
    made = desk.resources(shop)
    assert {inputs.get("region") for inputs in made.values()} == {None, "us-east-1"}
    assert ".s3.eu-west-1." in made["apigateway.Integration", "login-token"]["uri"]
    acl = made["wafv2.WebAcl", "login-waf"]
    [inner] = acl["rules"][1]["statement"]["notStatement"]["statements"]
    assert (acl["defaultAction"], inner) == (
        {"allow": {}},
        {"geoMatchStatement": {"countryCodes": ["US"]}},
    )


def test_the_sign_in_link_follows_the_region(desk):
    spec = desk.items(rosa.with_authenticator())[LOGIN].spec
    assert spec.layout.redirect("c") == {rosa.LOCATION: rosa.sign_in_link("c")}
    home = spec.home.but(partition="aws-us-gov", region="us-gov-east-1")
    [link] = spec.but(home=home).layout.redirect("c").values()
    assert link.startswith("'https://ocm-login-domain.auth-fips.us-gov-east-1.amazoncognito.com/")


def test_only_what_callers_see_makes_a_new_deployment(desk):
    def triggers(path, value):
        shop = edited(rosa.with_authenticator(), "login", path, value)
        return desk.items(shop)[LOGIN].spec.layout.triggers(["a"])

    usual = triggers("network_interface_ids", ["eni-0b", "eni-0a"])
    assert triggers("rest_api_properties/description", "other") == usual
    assert triggers("vpce_id", "vpce-0b") != usual
    assert (
        triggers("gateway_authorizer_properties/identity_source", "method.request.header.X")
        != usual
    )


@pytest.mark.parametrize(
    ("name", "field", "value", "words"),
    [
        ("door", "subnet_ids", ["subnet-0a", "subnet-0c"], "are both in a"),
        ("door", "subnet_ids", ["subnet-0d"], "has no subnet-0d in vpc-0a"),
        ("login", "network_interface_ids", ["eni-0a", "eni-0c"], "has no eni-0c"),
    ],
)
def test_what_the_cloud_lacks_stops_that_entry_alone(desk, name, field, value, words):
    [problem] = desk.desire(edited(both(), name, field, value)).problems
    assert words in problem.message
    assert [item.partition("-")[0] for item in problem.items] == [name]


def test_a_subnet_is_not_swapped_within_its_zone(desk):
    shop = rosa.with_endpoint()
    desk.apply(shop)
    live = {"State": "available", "SubnetIds": ["subnet-0a", "subnet-0b"]}
    desk.aws.answers["describe_vpc_endpoints"] = {"VpcEndpoints": [live]}
    swapped = edited(shop, "door", "subnet_ids", ["subnet-0b", "subnet-0c"])
    assert "still has subnet-0a" in said(desk, swapped)[0][1]
    desk.apply(edited(shop, "door", "subnet_ids", ["subnet-0b"]))
    live["SubnetIds"] = ["subnet-0b"]
    assert said(desk, edited(shop, "door", "subnet_ids", ["subnet-0b", "subnet-0c"])) == []


def test_a_new_authenticator_needs_its_code_its_logo_and_free_names(desk):
    shop = rosa.with_authenticator()
    assert "cognito-pre-signup" in said(desk, shop, lambda_archives={})[0][1]
    pool = {"Name": "ocm-login-pool", "Id": "pool", "CreationDate": None}
    pages = {None: {"UserPools": [], "NextToken": "more"}, "more": {"UserPools": [pool]}}
    desk.aws.answers["list_user_pools"] = lambda MaxResults, NextToken=None: pages[NextToken]
    assert desk.codes(shop) == {"unmanaged_resource"}
    desk.aws.answers["get_object"] = lambda **_: {"Body": io.BytesIO(b"GIF89a")}
    assert "is not a PNG file" in said(desk, shop)[0][1]


@pytest.mark.slow
def test_later_changes_keep_what_cannot_be_read_or_undone(desk):
    shop = rosa.with_authenticator()
    desk.apply(shop)
    del desk.aws.answers["get_object"]
    pool = shop.defaults("login")["user_pool_properties"]
    del pool["admin_create_user_config"], pool["password_policy"], pool["username_attributes"]
    desired = desk.desire(shop)
    assert sorted(p.code for p in desired.problems) == ["broken_ref", *["setting_stays"] * 2]
    spec, key = desired.items[0].spec, ResourceKey(cognito_types.POOL, "login-pool")
    assert (base64.b64decode(spec.logo), errors_in(desired.problems)) == (rosa.LOGO, ())
    assert spec.kept[key].defaults["password_policy"]["minimum_length"] == 8
    checksum = f"sha256:{hashlib.sha256(rosa.LOGO).hexdigest()}"
    assert desired.items[0].shown({"imageFile": spec.logo}) == {"imageFile": checksum}
    assert "username_attributes" in spec.left_alone(key)

    protected = replace(desk.state.cloud[key], outputs={"deletionProtection": "ACTIVE"})
    assert "deletion_protection" in desired.items[0].protection(protected)

    def loss(op, token, name, live=None):
        wanted = {"rules": [{"name": "common"}]}
        return desired.loss_of(Proposal(op, ResourceKey(token, name), (), live or {}, wanted, None))

    rules = {"rules": [{"name": name} for name in ("common", "abroad", "by-hand")]}
    assert loss("update", gateway_types.ACL, "login-waf", rules).caution.endswith(
        "waf removes the rule by-hand, which no file declares"
    )
    desk.aws.answers["get_account"] = {"cloudwatchRoleArn": "arn:aws:iam::1:role/theirs"}
    assert "role/theirs" in loss("create", gateway_types.ACCOUNT, "apigw").caution

    pool["schema"][0]["mutable"] = False
    assert "neither change nor remove the attribute `org_id`" in said(desk, shop)[0][1]


def test_a_pool_counts_as_vanished_only_if_an_apply_has_made_it(desk):
    spec = desk.items(rosa.with_authenticator())[LOGIN].spec
    pool = ResourceKey(cognito_types.POOL, "login-pool")
    assert not spec.is_named_by(pool, {"waf_log_group": "aws-waf-logs-login"})
    assert spec.is_named_by(pool, {"user_pool_id": "us-east-1_a"})


@pytest.mark.slow
def test_a_target_group_in_use_is_not_replaced(desk):
    shop = rosa.with_authenticator()
    desk.apply(shop)
    live = {"Port": 443, "Protocol": "TLS", "VpcId": "vpc-0a", "LoadBalancerArns": ["nlb"]}
    desk.aws.answers["describe_target_groups"] = {"TargetGroups": [live]}
    assert desk.codes(edited(shop, "login", "lb_target_group_properties/protocol", "TCP")) == {
        "resource_busy"
    }
    live["LoadBalancerArns"] = []
    assert desk.codes(shop) == set()


def test_of_two_endpoints_only_the_one_that_was_made_is_adopted(desk):
    items = desk.items(rosa.with_endpoint(rosa.with_endpoint(), "gate"))
    made = (
        ("aws_security_group.api_gw_vpce", {"name": "door-vpce-sg"}),
        ("aws_vpc_endpoint.api_gw", {}),
    )
    old = OldState.parse(json.dumps(old_state(*made)).encode(), "old")

    def taken(item):
        return [
            one.address
            for key, part in item.parts.items()
            for one in item.spec.old_resources(
                part, [*filter(None, map(old.at, item.addresses_of(key)))], old
            )
        ]

    assert [*map(taken, items.values())] == [[address for address, _ in made], []]


def deployed(folder, host=rosa.OUR_HOST):
    """The attributes of an old state's resources, by address."""
    listed = rosa.with_own_code(folder)
    config = rosa.in_terraform(rosa.ENDPOINT, rosa.AUTHENTICATOR, [], listed, host)["resource"]
    text = json.dumps(config).replace('"status_code": 200', '"status_code": "200"')
    text = text.replace('"status_code": 302', '"status_code": "302"')
    for method, verb in (("proxy_any", "ANY"), ("token_get", "GET")):
        text = text.replace(f"${{aws_api_gateway_method.gw_method_{method}.http_method}}", verb)
    made = {f"{t}.{n}": a for t, named in json.loads(text).items() for n, a in named.items()}
    made = {address: given | {"id": f"${{{address}.id}}"} for address, given in made.items()}
    api = made["aws_api_gateway_rest_api.gw_api"]
    api["endpoint_configuration"] = [api["endpoint_configuration"]]
    return made


def takes_deployment(desk, made, **fields):
    old = OldState.parse(json.dumps(old_state(*made.items())).encode(), "old")
    item = desk.items(rosa.with_authenticator(**fields))[LOGIN]
    part = item.parts[ResourceKey(gateway_types.DEPLOYMENT, "login-api")]
    return bool(item.spec.old_resources(part, old.of_type("aws_api_gateway_deployment"), old))


def test_a_deployment_is_adopted_only_if_it_is_of_todays_files(desk, zips):
    assert takes_deployment(desk, deployed(zips))
    assert not takes_deployment(desk, deployed(zips), api_proxy_uri="https://next.example.com")
    assert not takes_deployment(desk, deployed(zips, rosa.OLD_HOST))


@pytest.mark.parametrize(
    ("address", "name", "unset", "removed"),
    [
        ("method.gw_method_token_get", "api_key_required", False, True),
        ("integration.gw_integration_token", "request_templates", {}, {"text/plain": "x"}),
        ("integration.gw_integration_proxy", "timeout_milliseconds", 29000, 5000),
        ("authorizer.gw_authorizer", "authorizer_result_ttl_in_seconds", 300, 0),
    ],
)
def test_a_deployment_with_a_setting_that_has_left_the_files_is_not_adopted(
    desk, zips, address, name, unset, removed
):
    made = deployed(zips)
    made[f"aws_api_gateway_{address}"][name] = unset
    assert takes_deployment(desk, made)
    made[f"aws_api_gateway_{address}"][name] = removed
    assert not takes_deployment(desk, made)


def test_each_function_gets_its_own_archive(desk, zips):
    listed = rosa.with_own_code(zips)
    made = desk.resources(rosa.with_authenticator(), lambda_archives=listed)
    for when in ("signup", "token"):
        sent = base64.b64decode(made["lambda.Function", f"login-pre-{when}"]["codeSha256"])
        assert sent.hex() == listed[f"cognito-pre-{when}"]["sha256"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "key"),
    [
        ({"limit": 100}, "IP"),
        ([{"limit": 100}], "IP"),
        ({"limit": 100, "aggregate_key_type": "FORWARDED_IP"}, "FORWARDED_IP"),
    ],
)
def test_a_rate_limit_counts_by_address_unless_it_names_a_key(desk, written, key):
    path = "waf_acl_properties/rule/2/statement/rate_based_statement"
    made = desk.resources(edited(rosa.with_authenticator(), "login", path, written))
    sent = made["wafv2.WebAcl", "login-waf"]["rules"][2]["statement"]
    assert sent == {"rateBasedStatement": {"limit": 100, "aggregateKeyType": key}}


@pytest.mark.slow
def test_the_provider_takes_a_negation_at_any_depth(desk):
    at_home = {"geo_match_statement": {"country_codes": ["US"]}}
    either = {"or_statement": {"statement": [{"not_statement": {"statement": at_home}}, at_home]}}
    shop, rules = rosa.with_authenticator(), "waf_acl_properties/rule"
    edited(shop, "login", f"{rules}/1/statement/not_statement/statement", either)
    edited(shop, "login", f"{rules}/2/statement/rate_based_statement/scope_down_statement", either)
    acl = desk.resources(shop)["wafv2.WebAcl", "login-waf"]
    _, negation, rate = (rule["statement"] for rule in acl["rules"])
    sent = rate["rateBasedStatement"]["scopeDownStatement"]
    inner, plain = sent["orStatement"]["statements"]
    assert inner == {"notStatement": {"statements": [plain]}}
    assert negation == {"notStatement": {"statements": [sent]}}
    with real_provider() as provider:
        provider.check(gateway_types.ACL, acl)


def test_a_rule_that_stops_blocking_is_a_difference():
    old, new = ({"rules": [{"name": "a", "action": {verb: {}}}]} for verb in ("block", "count"))
    assert differences(old, new) == [
        ("rules[a].action.block", True, None),
        ("rules[a].action.count", None, True),
    ]
