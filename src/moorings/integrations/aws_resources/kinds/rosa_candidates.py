"""Finds the live resources of a ROSA authenticator that AWS cannot be asked for by name."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.kinds import alb_types as balancer
from moorings.integrations.aws_resources.kinds import cognito_types as cognito
from moorings.integrations.aws_resources.kinds import gateway_types as gateway
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP
from moorings.integrations.aws_resources.kinds.rosa_layout import PORT, STAGE_NAME, Layout
from moorings.integrations.aws_resources.lambdas import FUNCTION, PERMISSION, permissions

_Found = Iterator[Candidate]
_NO_LOGGING = (*GONE, "WAFNonexistentItem")


class Search:
    """Looks for one part. It looks inside another only if `ids` has that one."""

    def __init__(
        self, layout: Layout, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> None:
        self._layout, self._cloud, self._ids = layout, cloud, ids
        self._rows = layout.rows()
        self._row = self._rows[key]
        self._wanted = self._row.arguments()
        self._pool_id, self._api_id = self._id(cognito.POOL, "pool"), self._id(gateway.API, "api")

    def candidates(self) -> list[Candidate] | None:
        """Returns None for a part that has a name."""
        pool, api, slot = self._pool_id, self._api_id, self._row.slot
        path = api and self._id(gateway.PATH, slot)
        stage, acl = self._id(gateway.STAGE, "api"), self._id(gateway.ACL, "waf")
        searches: dict[str, tuple[object, Callable[[], Iterable[Candidate]]]] = {
            cognito.POOL: (True, self._pools),
            cognito.POOL_DOMAIN: (pool, self._pool_domain),
            cognito.LOOK: (pool, self._look),
            cognito.SERVER: (pool, self._server),
            cognito.CLIENT: (pool, self._clients),
            PERMISSION: (pool and self._id(FUNCTION, slot), self._permissions),
            balancer.LISTENER: (self._id(balancer.BALANCER, slot), self._listener),
            balancer.ATTACHMENT: (self._id(balancer.TARGET_GROUP, "vpce-tg"), self._target),
            iam.ROLE_ATTACHMENT: (self._id(iam.ROLE, slot), self._attachment),
            gateway.LINK: (True, self._links),
            gateway.API: (True, self._apis),
            gateway.API_POLICY: (api, self._api_policy),
            gateway.AUTHORIZER: (api, self._authorizers),
            gateway.PATH: (api, self._path),
            gateway.METHOD: (path, self._in_method),
            gateway.METHOD_RESPONSE: (path, self._in_method),
            gateway.INTEGRATION: (path, self._in_method),
            gateway.INTEGRATION_RESPONSE: (path, self._in_method),
            gateway.DEPLOYMENT: (api, self._deployments),
            gateway.STAGE: (api, self._stage),
            gateway.STAGE_SETTINGS: (stage, self._stage_settings),
            gateway.ACCOUNT: (self._id(iam.ROLE, "logging"), self._account),
            gateway.MAPPING: (api and self._id(gateway.DOMAIN, "domain"), self._mapping),
            gateway.ACL: (True, self._acl),
            gateway.ACL_ASSOCIATION: (acl and stage, self._acl_association),
            gateway.ACL_LOGGING: (acl, self._acl_logging),
        }
        if slot == "api":
            searches[LOG_GROUP] = api, self._execution_logs
        if self._row.type not in searches:
            return None
        holder, search = searches[self._row.type]
        return [*search()] if holder else []

    def _id(self, token: str, slot: str) -> str:
        return self._ids.get(self._layout.key(token, slot), "")

    def _name(self, token: str, slot: str) -> str:
        return str(self._rows[self._layout.key(token, slot)].fixed["name"])

    def _gateway_arn(self, path: str) -> str:
        home = self._layout.home
        return f"arn:{home.partition}:apigateway:{home.region}::/{path}"

    def _call(self, service: str, action: str, **asked: object) -> Any:
        return self._cloud.call(service, action, self._layout.home.region, GONE, asked) or {}

    def _listed(self, service: str, action: str, at: str, **asked: object) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while page := self._call(service, action, **asked):
            found += page.get(at) or ()
            further = {k: page[k] for k in ("NextToken", "NextMarker", "position") if page.get(k)}
            if further.items() <= asked.items():
                break
            asked |= further
        return found

    def _named(self, listed: list[dict[str, Any]], at: str) -> list[dict[str, Any]]:
        return [one for one in listed if one.get(at) == self._wanted["name"]]

    def _pool_arn(self, pool_id: str) -> str:
        return self._layout.home.arn("cognito-idp", f"userpool/{pool_id}")

    def _pools(self) -> _Found:
        listed = self._listed("cognito-idp", "ListUserPools", "UserPools", MaxResults=60)
        for pool in self._named(listed, "Name"):
            yield Candidate(pool["Id"], pool["CreationDate"], arn=self._pool_arn(pool["Id"]))

    def _pool_domain(self) -> _Found:
        name = self._wanted["domain"]
        found = self._call("cognito-idp", "DescribeUserPoolDomain", Domain=name)
        if found.get("DomainDescription", {}).get("UserPoolId") == self._pool_id:
            yield inside(name)

    def _look(self) -> _Found:
        found = self._call("cognito-idp", "GetUICustomization", UserPoolId=self._pool_id)
        if found.get("UICustomization", {}).get("ImageUrl"):
            yield inside(f"{self._pool_id},ALL")

    def _server(self) -> _Found:
        name, pool = self._wanted["identifier"], self._pool_id
        if self._call("cognito-idp", "DescribeResourceServer", UserPoolId=pool, Identifier=name):
            yield inside(f"{pool}|{name}")

    def _clients(self) -> _Found:
        asked = {"UserPoolId": self._pool_id, "MaxResults": 60}
        listed = self._listed("cognito-idp", "ListUserPoolClients", "UserPoolClients", **asked)
        for client in self._named(listed, "ClientName"):
            yield inside(client["ClientId"], user_pool_id=self._pool_id)

    def _permissions(self) -> _Found:
        name = self._name(FUNCTION, self._row.slot)
        for statement in permissions(self._cloud, name, self._layout.home.region):
            if f':userpool/{self._pool_id}"' in json.dumps(statement.get("Condition")):
                yield inside(statement["Sid"], function_name=name, statement_id=statement["Sid"])

    def _attachment(self) -> list[Candidate]:
        slot = self._row.slot
        policy = self._wanted.get("policy_arn") or self._id(iam.POLICY, slot)
        return iam.attachments(self._cloud, self._name(iam.ROLE, slot), policy)

    def _listener(self) -> list[Candidate]:
        arn = self._id(balancer.BALANCER, self._row.slot)
        return balancer.listeners_on(self._cloud, self._layout.home.region, arn, PORT)

    def _target(self) -> list[Candidate]:
        group, region = self._id(balancer.TARGET_GROUP, "vpce-tg"), self._layout.home.region
        return balancer.targets_at(self._cloud, region, group, self._wanted["target_id"], PORT)

    def _links(self) -> _Found:
        for link in self._named(self._listed("apigateway", "GetVpcLinks", "items"), "name"):
            is_it = link["targetArns"] == [self._wanted["target_arn"]]
            if link["status"] != "DELETING":
                arn = self._gateway_arn(f"vpclinks/{link['id']}")
                yield Candidate(link["id"], is_as_declared=is_it, arn=arn)

    def _apis(self) -> _Found:
        for api in self._named(self._listed("apigateway", "GetRestApis", "items"), "name"):
            arn = self._gateway_arn(f"restapis/{api['id']}")
            yield Candidate(api["id"], api["createdDate"], arn=arn)

    def _api_policy(self) -> _Found:
        if self._call("apigateway", "GetRestApi", restApiId=self._api_id).get("policy"):
            yield inside(self._api_id)

    def _authorizers(self) -> _Found:
        listed = self._listed("apigateway", "GetAuthorizers", "items", restApiId=self._api_id)
        for authorizer in self._named(listed, "name"):
            # The provider refuses to compare one that names no pool.
            found = inside(authorizer["id"], rest_api_id=self._api_id)
            yield found.given(providerArns=[self._pool_arn(self._pool_id)])

    def _path(self) -> _Found:
        for path in self._listed("apigateway", "GetResources", "items", restApiId=self._api_id):
            if path["path"] == f"/{self._wanted['path_part']}":
                yield inside(path["id"], rest_api_id=self._api_id)

    def _in_method(self) -> _Found:
        def given(token: str, name: str) -> str:
            return str(self._rows[self._layout.key(token, self._row.slot)].arguments()[name])

        api, path = self._api_id, self._id(gateway.PATH, self._row.slot)
        verb = given(gateway.METHOD, "http_method")
        status = given(gateway.METHOD_RESPONSE, "status_code")
        method = self._call(
            "apigateway", "GetMethod", restApiId=api, resourceId=path, httpMethod=verb
        )
        backend, place = method.get("methodIntegration", {}), f"{api}-{path}-{verb}"
        exists, provider_id = {
            gateway.METHOD: (method, f"agm-{place}"),
            gateway.METHOD_RESPONSE: (
                status in method.get("methodResponses", ()),
                f"agmr-{place}-{status}",
            ),
            gateway.INTEGRATION: (backend, f"agi-{place}"),
            gateway.INTEGRATION_RESPONSE: (
                status in backend.get("integrationResponses", ()),
                f"agir-{place}-{status}",
            ),
        }[self._row.type]
        if exists:
            yield inside(
                provider_id, rest_api_id=api, resource_id=path, http_method=verb, status_code=status
            )

    def _deployments(self) -> _Found:
        # A note has the digest of stand-ins, which would make the next apply replace it.
        triggers = self._layout.triggers([self._ids.get(key, "") for key in self._layout.linked()])
        for one in self._listed("apigateway", "GetDeployments", "items", restApiId=self._api_id):
            yield Candidate(one["id"], one["createdDate"]).given(triggers=triggers)

    @property
    def _stage_arn(self) -> str:
        return self._gateway_arn(f"restapis/{self._api_id}/stages/{STAGE_NAME}")

    def _live_stage(self) -> Any:
        return self._call("apigateway", "GetStage", restApiId=self._api_id, stageName=STAGE_NAME)

    def _stage(self) -> _Found:
        api = self._api_id
        if self._live_stage():
            found = inside(f"ags-{api}-{STAGE_NAME}", rest_api_id=api, stage_name=STAGE_NAME)
            yield found.tagged_at(self._stage_arn)

    def _stage_settings(self) -> _Found:
        api, path = self._api_id, self._wanted["method_path"]
        if path in (self._live_stage().get("methodSettings") or ()):
            own = f"{api}-{STAGE_NAME}-{path}"
            yield inside(own, rest_api_id=api, stage_name=STAGE_NAME, method_path=path)

    def _account(self) -> _Found:
        role = self._call("apigateway", "GetAccount").get("cloudwatchRoleArn") or ""
        if role.rpartition("/")[2] == self._name(iam.ROLE, "logging"):
            found = inside("api-gateway-account", cloudwatch_role_arn=role)
            yield found.given(cloudwatchRoleArn=role)

    def _mapping(self) -> _Found:
        domain, base = self._layout.values.domain_name, self._wanted.get("base_path", "")
        asked = {"domainName": domain, "basePath": base or "(none)"}
        if self._call("apigateway", "GetBasePathMapping", **asked).get("restApiId") == self._api_id:
            yield inside(f"{domain}/{base}")

    def _acl(self) -> _Found:
        scope = self._wanted["scope"]
        for acl in self._named(
            self._listed("wafv2", "ListWebACLs", "WebACLs", Scope=scope), "Name"
        ):
            yield inside(acl["Id"], name=acl["Name"], scope=scope).tagged_at(acl["ARN"])

    @property
    def _acl_arn(self) -> str:
        name, acl_id = self._name(gateway.ACL, "waf"), self._id(gateway.ACL, "waf")
        return self._layout.home.arn("wafv2", f"regional/webacl/{name}/{acl_id}")

    def _acl_association(self) -> _Found:
        acl, stage = self._acl_arn, self._stage_arn
        if self._live_stage().get("webAclArn") == acl:
            yield inside(f"{acl},{stage}").given(webAclArn=acl, resourceArn=stage)

    def _acl_logging(self) -> _Found:
        asked, region = {"ResourceArn": self._acl_arn}, self._layout.home.region
        if self._cloud.call("wafv2", "GetLoggingConfiguration", region, _NO_LOGGING, asked):
            yield inside(self._acl_arn).given(resourceArn=self._acl_arn)

    def _execution_logs(self) -> _Found:
        name = self._layout.execution_logs(self._api_id)
        if self._call("logs", "DescribeLogStreams", logGroupName=name, limit=1):
            yield inside(name)
