"""An application load balancer, with its security group, target groups, listeners and rules."""

from ipaddress import IPv4Address, IPv4Network
from typing import Any

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.alb import (
    ALL_IPV4,
    ALL_IPV6,
    HTTP,
    HTTPS,
    LoadBalancerSpec,
)
from moorings.integrations.aws_resources.kinds.alb_logs import delivery_policy
from moorings.integrations.aws_resources.kinds.alb_rules import Action
from moorings.integrations.aws_resources.kinds.alb_values import Target
from moorings.integrations.aws_resources.layers import without_escapes

_SSL_POLICY = "ELBSecurityPolicy-TLS13-1-0-2021-06"
_TO_HTTPS = {"port": str(HTTPS), "protocol": "HTTPS", "status_code": "HTTP_301"}


class LoadBalancer(Component[LoadBalancerSpec]):
    TYPE = "moorings:aws:LoadBalancer"

    def declare(self) -> None:
        spec, name, home = self.spec, self.spec.identifier, self.spec.home
        if spec.has_logs:
            self._declare_log_bucket()
        self.balancer = aws.lb.LoadBalancer(
            name,
            region=home.region,
            name=name,
            internal=False,
            load_balancer_type="application",
            security_groups=[self._declare_security_group().id],
            subnets=spec.subnets,
            tags=home.tags,
            opts=self.child(),
            **spec.arguments_of(spec.key),
        )
        self.groups = {target.name: self._declare_group(target) for target in spec.targets}
        self.listener = self._declare_listeners()
        for part_name, (priority, rule) in spec.numbered_rules().items():
            conditions: list[Any] = [condition.as_block() for condition in rule.condition]
            aws.lb.ListenerRule(
                part_name,
                listener_arn=self.listener.arn,
                priority=priority,
                conditions=conditions,
                actions=[self._action(rule.action)],
                **self._minor(),
            )

    def _minor(self) -> dict[str, Any]:
        """Returns the arguments of a part that gets only the account's tags."""
        home = self.spec.home
        return {"region": home.region, "tags": home.account_tags, "opts": self.child()}

    def _declare_security_group(self) -> aws.ec2.SecurityGroup:
        spec, part = self.spec, self.spec.security_group

        def rules(ipv4: list[str], ipv6: list[str]) -> list[Any]:
            return [
                {"description": f"allow {scheme}", "protocol": "tcp"}
                | {"from_port": port, "to_port": port}
                | {"cidr_blocks": ipv4, "ipv6_cidr_blocks": ipv6}
                for scheme, port in (("http", HTTP), ("https", HTTPS))
            ]

        return aws.ec2.SecurityGroup(
            part.name,
            region=spec.home.region,
            name=part.cloud_name,
            # Any other text would replace an adopted group.
            description="Managed by Terraform",
            vpc_id=spec.vpc_id,
            ingress=rules([one for one in spec.ingress if ":" not in one], spec.ipv6_ingress),
            egress=rules([ALL_IPV4], [ALL_IPV6]),
            tags=spec.home.tags,
            opts=self.child(),
        )

    def _declare_log_bucket(self) -> None:
        name, home = self.spec.log_bucket, self.spec.home
        bucket = aws.s3.Bucket(name, bucket=name, force_destroy=True, **self._minor())
        aws.s3.BucketPolicy(
            self.spec.log_policy.name,
            region=home.region,
            bucket=bucket.id,
            policy=delivery_policy(name, home),
            opts=self.child(),
        )

    def _declare_group(self, target: Target) -> aws.lb.TargetGroup:
        spec, part = self.spec, self.spec.group_of(target)
        check: Any = target.health_check.inputs() | {"port": str(target.health_check.port)}
        group = aws.lb.TargetGroup(
            part.name,
            name=part.cloud_name,
            port=HTTPS,
            protocol=target.protocol,
            protocol_version=target.protocol_version,
            target_type="ip",
            vpc_id=spec.vpc_id,
            health_check=check,
            **self._minor(),
        )
        for key, address in spec.attachments_of(target).items():
            is_inside = IPv4Address(address) in IPv4Network(spec.vpc_cidr)
            aws.lb.TargetGroupAttachment(
                key.name,
                region=spec.home.region,
                target_group_arn=group.arn,
                target_id=address,
                port=HTTPS,
                availability_zone=None if is_inside else "all",
                opts=self.child(),
            )
        return group

    def _declare_listeners(self) -> aws.lb.Listener:
        """Declares both, and returns the one for HTTPS."""
        spec = self.spec
        redirect: Any = {"type": "redirect", "redirect": _TO_HTTPS}
        aws.lb.Listener(
            f"{spec.identifier}-redirect",
            load_balancer_arn=self.balancer.arn,
            port=HTTP,
            protocol="HTTP",
            default_actions=[redirect],
            **self._minor(),
        )
        inputs: dict[str, Any] = {"ssl_policy": _SSL_POLICY} | spec.arguments_of(
            spec.https_listener
        )
        if store := self._declare_trust_store():
            inputs["mutual_authentication"]["trust_store_arn"] = store
        [default] = (self.groups[target.name] for target in spec.targets if target.default)
        return aws.lb.Listener(
            spec.https_listener.name,
            load_balancer_arn=self.balancer.arn,
            port=HTTPS,
            protocol="HTTPS",
            certificate_arn=spec.certificate_arn,
            default_actions=[{"type": "forward", "target_group_arn": default.arn}],
            **inputs | self._minor(),
        )

    def _declare_trust_store(self) -> pulumi.Output[str] | None:
        part, mutual = self.spec.trust_store, self.spec.mutual_authentication
        if not (part and mutual):
            return None
        return aws.lb.TrustStore(
            part.name,
            name=part.cloud_name,
            ca_certificates_bundle_s3_bucket=mutual.ca_cert_bundle_s3_bucket_name,
            ca_certificates_bundle_s3_key=mutual.ca_cert_bundle_s3_bucket_key,
            **self._minor(),
        ).arn

    def _action(self, action: Action) -> Any:
        block = action.inputs()
        if action.forward:
            groups = [{"arn": self.groups[s.target].arn, "weight": s.weight} for s in action.shares]
            stickiness = {"enabled": False, "duration": 1}
            block["forward"] = {"target_groups": groups, "stickiness": stickiness}
        if response := action.fixed_response:
            block["fixed_response"]["message_body"] = without_escapes(response.message_body)
        if action.redirect and action.redirect.port:
            block["redirect"]["port"] = str(action.redirect.port)
        return block
