"""A ROSA authenticator. Its layout has the plain arguments, and this joins the resources."""

from typing import Any, TypeVar

import pulumi
import pulumi_aws as aws
from pulumi.type_token import get_type_token

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds import TYPES, alb_types, cognito_types
from moorings.integrations.aws_resources.kinds.rosa_authenticator import AuthenticatorSpec
from moorings.integrations.aws_resources.kinds.rosa_layout import ROUTES, TRIGGERS
from moorings.integrations.aws_resources.kinds.waf_values import as_the_plugin_takes
from moorings.integrations.aws_resources.parts import Attribute, Outputs

R = TypeVar("R", bound=pulumi.CustomResource)

_RUNTIME = "nodejs22.x"
_NEVER_DECLARED = ("environment", "memorySize", "timeout")


class Authenticator(Component[AuthenticatorSpec]):
    TYPE = "moorings:aws:Authenticator"

    def declare(self) -> None:
        self._layout = self.spec.layout
        self._rows = self._layout.rows()
        self._declare_pool()
        self._declare_clients()
        self._declare_balancer()
        self._declare_api()
        self._declare_firewall()
        self._declare_logging()

    def shown_outputs(self) -> Outputs:
        """Returns ids for the stack alone. They tell a vanished store from one never made."""
        return {name: Attribute(*key, ("id",)) for name, key in self.spec.stores().items()}

    def _make(self, resource_class: type[R], slot: str, opts: Any = None, **references: Any) -> R:
        key, home = self._layout.key(get_type_token(resource_class) or "", slot), self.spec.home
        of, arguments = TYPES[key.type], self._rows[key].arguments() | references
        if of.is_regional:
            arguments["region"] = home.region
        if of.tags:
            arguments["tags"] = home.account_tags | arguments.get("tags", {})
        make: Any = resource_class
        made: R = make(key.name, **arguments, opts=opts or self.child())
        return made

    def _declare_pool(self) -> None:
        role = self._make(aws.iam.Role, "lambda")
        attachment = self._make(aws.iam.RolePolicyAttachment, "lambda", role=role.name)
        runtime = self.spec.arguments.lambda_runtime
        kept = [*_NEVER_DECLARED, *(() if runtime else ("runtime",))]
        functions = {
            trigger: self._make(
                aws.lambda_.Function,
                trigger,
                self.child(ignore_changes=kept, depends_on=[attachment]),
                role=role.arn,
                runtime=runtime or _RUNTIME,
                **self.code(self.spec.code[trigger]),
            )
            for trigger in TRIGGERS
        }
        hooks = {
            "pre_sign_up": functions["pre-signup"].arn,
            "pre_token_generation": functions["pre-token"].arn,
        }
        self.pool = self._make(aws.cognito.UserPool, "pool", lambda_config=hooks)
        for trigger, function in functions.items():
            # Terraform made up the statement's id, and another would replace it.
            options = self.child(ignore_changes=["statementId"])
            self._make(
                aws.lambda_.Permission,
                trigger,
                options,
                function=function.name,
                source_arn=self.pool.arn,
            )
        domain = self._make(aws.cognito.UserPoolDomain, "pool", user_pool_id=self.pool.id)
        self._make(
            aws.cognito.UserPoolUICustomization,
            "pool",
            user_pool_id=domain.user_pool_id,
            image_file=self.spec.logo,
        )

    def _declare_clients(self) -> None:
        servers = [
            self._make(aws.cognito.ResourceServer, slot, user_pool_id=self.pool.id)
            for slot in self._slots(cognito_types.SERVER)
        ]
        self.clients = {
            slot: self._make(
                aws.cognito.UserPoolClient,
                slot,
                self.child(depends_on=servers),
                user_pool_id=self.pool.id,
            )
            for slot in self._slots(cognito_types.CLIENT)
        }

    def _declare_balancer(self) -> None:
        # Its name is fixed.
        group = self._make(aws.lb.TargetGroup, "vpce-tg", self.child(delete_before_replace=True))
        for slot in self._slots(alb_types.ATTACHMENT):
            self._make(aws.lb.TargetGroupAttachment, slot, target_group_arn=group.arn)
        self.balancer = self._make(aws.lb.LoadBalancer, "nlb")
        self._make(
            aws.lb.Listener,
            "nlb",
            load_balancer_arn=self.balancer.arn,
            default_actions=[{"type": "forward", "target_group_arn": group.arn}],
        )

    def _declare_api(self) -> None:
        gateway, layout = aws.apigateway, self._layout
        self._link = self._make(gateway.VpcLink, "link")
        self.api = api = self._make(gateway.RestApi, "api")
        policy = self._make(
            gateway.RestApiPolicy,
            "api",
            rest_api_id=api.id,
            policy=api.execution_arn.apply(layout.api_policy),
        )
        self._authorizer = self._make(
            gateway.Authorizer, "authorizer", rest_api=api.id, provider_arns=[self.pool.arn]
        )
        ids = pulumi.Output.all(self.clients["users"].id, self._authorizer.id, self._link.id)
        deployment = self._make(
            gateway.Deployment,
            "api",
            # AWS refuses to deploy a private API that has no policy.
            self.child(depends_on=[policy, *map(self._declare_route, ROUTES)]),
            rest_api=api.id,
            triggers=ids.apply(layout.triggers),
        )
        self.stage = self._make(gateway.Stage, "api", rest_api=api.id, deployment=deployment.id)
        self.domain = self._make(gateway.DomainName, "domain")
        for slot in ("root", "api"):
            self._make(
                gateway.BasePathMapping,
                slot,
                rest_api=api.id,
                stage_name=self.stage.stage_name,
                domain_name=self.domain.domain_name,
            )

    def _declare_route(self, route: str) -> pulumi.Resource:
        """Returns the route's last resource, which waits for all the others."""
        gateway, api, is_proxy = aws.apigateway, self.api, route == "proxy"
        path = self._make(gateway.Resource, route, rest_api=api.id, parent_id=api.root_resource_id)
        place: dict[str, Any] = {"rest_api": api.id, "resource_id": path.id}
        guard = self._authorizer.id if is_proxy else None
        method = self._make(gateway.Method, route, authorizer_id=guard, **place)
        place["http_method"] = method.http_method
        response = self._make(gateway.MethodResponse, route, **place)
        link = self._link.id if is_proxy else None
        integration = self._make(gateway.Integration, route, connection_id=link, **place)
        redirect = (
            self.clients["users"].id.apply(self._layout.redirect) if route == "auth" else None
        )
        return self._make(
            gateway.IntegrationResponse,
            route,
            # Taken from the integration, so that a new one gets its response again.
            **place | {"http_method": integration.http_method},
            status_code=response.status_code,
            response_parameters=redirect,
        )

    def _declare_firewall(self) -> None:
        rules = as_the_plugin_takes(self.spec.arguments.waf_acl_properties.inputs().get("rules"))
        acl = self._make(aws.wafv2.WebAcl, "waf", rules=rules)
        self._make(
            aws.wafv2.WebAclAssociation, "waf", resource_arn=self.stage.arn, web_acl_arn=acl.arn
        )
        logs = self._make(aws.cloudwatch.LogGroup, "waf")
        self._make(
            aws.wafv2.WebAclLoggingConfiguration,
            "waf",
            resource_arn=acl.arn,
            log_destination_configs=[logs.arn],
        )

    def _declare_logging(self) -> None:
        role, policy = self._make(aws.iam.Role, "logging"), self._make(aws.iam.Policy, "logging")
        attachment = self._make(
            aws.iam.RolePolicyAttachment, "logging", role=role.name, policy_arn=policy.arn
        )
        # AWS tests the role when it gets it, and refuses a log level until it has one.
        account = self._make(
            aws.apigateway.Account,
            "apigw",
            self.child(depends_on=[attachment]),
            cloudwatch_role_arn=role.arn,
        )
        name = self.api.id.apply(self._layout.execution_logs)
        logs = self._make(aws.cloudwatch.LogGroup, "api", name=name)
        self._make(
            aws.apigateway.MethodSettings,
            "api",
            self.child(depends_on=[account, logs]),
            rest_api=self.api.id,
            stage_name=self.stage.stage_name,
        )

    def _slots(self, token: str) -> list[str]:
        return [row.slot for row in self._rows.values() if row.type == token]
