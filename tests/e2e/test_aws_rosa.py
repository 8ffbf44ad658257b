"""Both kinds of the ROSA authenticator, on the real provider."""

import json

from tests.support import rosa
from tests.support.adoption import adopt
from tests.support.isolation import break_every_entry
from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside
from tests.support.tofu import Tofu

SUBNETS = {
    zone: {"cidr": f"10.9.{n}.0/24", "az": f"us-east-1{zone}"} for n, zone in enumerate("ab")
}
STACK = "aws-resources.shop"
PUT_AGAIN = ("Deployment", "UserPoolUICustomization")
WHOLE = dict.fromkeys(("pools", "links", "authorizers", "deployments", "acls"), 1) | {"clients": 9}
ADDRESSES = ["10.9.0.10", "10.9.1.10"]


class Account:
    """Makes what the entries need beforehand, and reads what they have built."""

    def __init__(self, rig):
        self.rig = rig
        names = (
            "ec2",
            "cognito-idp",
            "apigateway",
            "wafv2",
            "elbv2",
            "lambda",
            "s3",
            "acm",
            "logs",
        )
        for name in names:
            setattr(self, f"{name.partition('-')[0]}_", rig.cloud.client(name, "shop"))

    def prepare(self):
        """Returns the fields of the two entries."""
        subnets = [self.rig.cloud.ids[f"subnet:{zone}"] for zone in SUBNETS]
        self.s3_.create_bucket(Bucket=rosa.BUCKET)
        self.s3_.put_object(Bucket=rosa.BUCKET, Key=rosa.LOGO_KEY, Body=rosa.LOGO)
        made = [
            self.ec2_.create_network_interface(SubnetId=subnet, PrivateIpAddress=address)
            for subnet, address in zip(subnets, ADDRESSES, strict=True)
        ]
        certificate = self.acm_.request_certificate(DomainName="login.example.com")
        endpoint = {"vpc_id": self.rig.cloud.ids["vpc:inner"], "subnet_ids": subnets}
        return endpoint, rosa.AUTHENTICATOR | endpoint | {
            "network_interface_ids": [
                one["NetworkInterface"]["NetworkInterfaceId"] for one in made
            ],
            "certificate_arn": certificate["CertificateArn"],
        }

    def endpoints(self):
        listed = self.ec2_.describe_vpc_endpoints()["VpcEndpoints"]
        return [one for one in listed if one["State"] != "deleted"]

    def pools(self):
        return [pool["Id"] for pool in self.cognito_.list_user_pools(MaxResults=9)["UserPools"]]

    def clients(self):
        inside = {"UserPoolId": self.pools()[0]}
        listed = self.cognito_.list_user_pool_clients(**inside)["UserPoolClients"]
        describe = self.cognito_.describe_user_pool_client
        return {
            one["ClientName"]: describe(ClientId=one["ClientId"], **inside)["UserPoolClient"]
            for one in listed
        }

    def api(self):
        [api] = self.apigateway_.get_rest_apis()["items"]
        return {"restApiId": api["id"]}

    def backend(self, path, verb):
        paths = {r["path"]: r["id"] for r in self.apigateway_.get_resources(**self.api())["items"]}
        return self.apigateway_.get_integration(
            resourceId=paths[path], httpMethod=verb, **self.api()
        )

    def stage(self):
        return self.apigateway_.get_stage(stageName="api", **self.api())

    def census(self):
        gateway, api = self.apigateway_, self.api()
        return {
            "pools": len(self.pools()),
            "links": len(gateway.get_vpc_links()["items"]),
            "authorizers": len(gateway.get_authorizers(**api)["items"]),
            "deployments": len(gateway.get_deployments(**api)["items"]),
            "clients": len(
                self.cognito_.list_user_pool_clients(UserPoolId=self.pools()[0])["UserPoolClients"]
            ),
            "acls": len(self.wafv2_.list_web_acls(Scope="REGIONAL")["WebACLs"]),
        }

    def all_that_is_left(self):
        groups = self.ec2_.describe_security_groups()["SecurityGroups"]
        return [
            *self.endpoints(),
            *self.pools(),
            *(group for group in groups if group["GroupName"] != "default"),
            *self.lambda_.list_functions()["Functions"],
            *self.elbv2_.describe_load_balancers()["LoadBalancers"],
            *self.elbv2_.describe_target_groups()["TargetGroups"],
            *self.wafv2_.list_web_acls(Scope="REGIONAL")["WebACLs"],
            *self.logs_.describe_log_groups()["logGroups"],
            *self.apigateway_.get_rest_apis()["items"],
            *self.apigateway_.get_vpc_links()["items"],
            *self.apigateway_.get_domain_names()["items"],
            *filter(None, [self.apigateway_.get_account().get("cloudwatchRoleArn")]),
        ]


def test_they_are_made_changed_deleted_and_adopted(rig_for, tmp_path):
    shop = Shop(disable={"integrations": ["terraform-resources"]})
    rig = started(rig_for(shop.network("inner", "shop", "10.9.0.0/16", subnets=SUBNETS)))
    listed = rosa.with_own_code(tmp_path)
    rig.env |= {"MOORINGS_LAMBDA_ARCHIVES": json.dumps(listed), "MOORINGS_OWNS": STACK}
    account = Account(rig)
    endpoint, entry = account.prepare()

    rosa.with_authenticator(rosa.with_endpoint(shop, **endpoint), **entry)
    make(rig.save(), shop, account)
    change(rig, shop, account)
    break_every_entry(rig, Inside(rig.sandbox.clusters["alder"], "store"))
    shop.drop("door", "login", "newcomer")
    rig.save().apply("--enable-deletion")
    assert account.all_that_is_left() == []

    rosa.with_authenticator(rosa.with_endpoint(shop, **endpoint), **entry)
    tofu = Tofu(rig.save(), "shop").apply(rosa.in_terraform(endpoint, entry, ADDRESSES, listed))
    correct_the_link(rig, tofu)
    # In us-gov-west-1 the old link is ours too.
    take_over(rig, tofu.apply(rosa.in_terraform(endpoint, entry, ADDRESSES, listed, rosa.OUR_HOST)))


def make(rig, shop, account):
    assert "imported stage settings" in rig.kill_and_repair(STACK, "^PATCH /restapis/.*/stages/")
    assert {op for op, _ in rig.apply().changes} <= {"create", "update"}
    assert account.census() == WHOLE
    [endpoint], clients, stage = account.endpoints(), account.clients(), account.stage()
    assert sorted(endpoint["SubnetIds"]) == sorted(shop.listed("door")["subnet_ids"])
    assert [group["GroupName"] for group in endpoint["Groups"]] == ["door-vpce-sg"]
    assert clients["ocm-login-cs-service-account"]["AllowedOAuthScopes"] == ["ocm/ClusterService"]
    redirect = account.backend("/auth", "GET")["integrationResponses"]["302"]["responseParameters"]
    assert redirect == {
        rosa.LOCATION: rosa.sign_in_link(clients["ocm-login-pool-client"]["ClientId"])
    }
    assert "/webacl/login-waf/" in stage["webAclArn"]
    assert stage["methodSettings"]["*/*"]["loggingLevel"] == "INFO"
    [group] = account.elbv2_.describe_target_groups()["TargetGroups"]
    targets = account.elbv2_.describe_target_health(TargetGroupArn=group["TargetGroupArn"])
    assert sorted(one["Target"]["Id"] for one in targets["TargetHealthDescriptions"]) == ADDRESSES
    store = Inside(rig.sandbox.clusters["alder"], "store")
    assert store.secrets() == {}
    assert rig.preview("--full").changes == []


def change(rig, shop, account):
    stage = account.stage()
    shop.listed("login")["api_proxy_uri"] = "https://next.example.com"
    del shop.defaults("login")["user_pool_client_properties"]["access_token_validity"]
    shop.defaults("door")["vpce_security_group_rule_common_properties"]["description"] = "HTTPS"
    approval = {"type": "aws_api_gateway_deployment", "name": "gw_deployment"}
    shop["shop"]["deletionApprovals"] = [approval | {"expiration": "2999-01-01"}]
    assert rig.save().apply().changes == [
        ("replace", "Deployment"),
        ("update", "Integration"),
        *[("update", "SecurityGroupRule")] * 2,
        ("update", "Stage"),
        *[("update", "UserPoolClient")] * 2,
    ]
    assert account.backend("/{proxy+}", "ANY")["uri"] == "https://next.example.com/api/{proxy}"
    assert account.stage()["deploymentId"] != stage["deploymentId"]
    assert account.clients()["ocm-login-pool-client"]["AccessTokenValidity"] == 60

    [listed] = account.wafv2_.list_web_acls(Scope="REGIONAL")["WebACLs"]
    named = {"Scope": "REGIONAL", "Name": listed["Name"], "Id": listed["Id"]}
    acl = account.wafv2_.get_web_acl(**named)["WebACL"]
    same = {name: acl[name] for name in ("Rules", "VisibilityConfig")} | named
    account.wafv2_.update_web_acl(
        DefaultAction={"Block": {}}, LockToken=listed["LockToken"], **same
    )
    opened = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "192.0.2.0/24"}
    group = account.endpoints()[0]["Groups"][0]["GroupId"]
    account.ec2_.authorize_security_group_ingress(GroupId=group, **opened)
    rig.cloud.forget_calls()
    found = rig.run("drift", "--format=json").stack_drift("shop")
    assert not rig.cloud.reads_beyond("drift-resources", "drift-rosa-authenticator")
    assert [one["field"] or one["actual"] for one in found] == [
        *("tcp 443-443 192.0.2.0/24", "defaultAction.allow", "defaultAction.block")
    ]


def first_apply(found):
    return {(one["op"], one["type"].rpartition(":")[2]) for one in found["first_apply"]["changes"]}


def correct_the_link(rig, tofu):
    found = adopt(rig, "--dry-run", "--from", tofu.state_file).stack("shop")
    assert first_apply(found) == {
        ("update", "IntegrationResponse"),
        ("create", "Deployment"),
        ("update", "Stage"),
    }
    left = [one["address"] for one in found["only_in_old_state"]]
    assert left == ["aws_api_gateway_deployment.gw_deployment"]


def take_over(rig, tofu):
    rig.cloud.forget_calls()
    items = ("--item=door-rosa-authenticator-vpce", "--item=login-rosa-authenticator")
    by_name = adopt(rig, "--live", "--dry-run", "--account=shop", *items).stack("shop")
    assert first_apply(by_name) == {("update", "Stage"), *(("create", kind) for kind in PUT_AGAIN)}

    found = adopt(rig, "--from", tofu.state_file).stack("shop")
    assert found["first_apply"]["changes"] == []
    assert found["only_in_old_state"] == found["only_in_inventory"] == []
    assert {address for one in found["changes"] for address in one["addresses"]} == {*tofu.ids()}
    assert rig.cloud.writes() == []
