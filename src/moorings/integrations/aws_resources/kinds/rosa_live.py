"""What a ROSA authenticator needs from the live cloud, and what AWS would refuse to change."""

import base64

from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.kinds import alb_types as balancer
from moorings.integrations.aws_resources.kinds import cognito_types as cognito
from moorings.integrations.aws_resources.kinds.cognito_values import PoolArguments
from moorings.integrations.aws_resources.kinds.ec2_lookups import in_ec2, zones_of
from moorings.integrations.aws_resources.kinds.rosa_layout import Layout
from moorings.integrations.aws_resources.spec import Lookups
from moorings.problems import Failure

LOGO = "Logo-RedHat-B-Color-RGB.png"

_PNG = b"\x89PNG\r\n\x1a\n"
_MOST_LOGO_BYTES = 100 * 1024
_FIXED_IN_A_GROUP = {"port": "Port", "protocol": "Protocol", "vpc_id": "VpcId"}


def logo_of(cloud: Cloud, layout: Layout) -> str:
    """Returns the logo from the callback bucket, in base64."""
    bucket = layout.values.cognito_callback_bucket_name
    asked, place = {"Bucket": bucket, "Key": LOGO}, f"s3://{bucket}/{LOGO}"
    if (found := cloud.call("s3", "GetObject", layout.bucket_region, GONE, asked)) is None:
        remedy = "Upload a PNG file there, or correct `cognito_callback_bucket_name`."
        raise Failure.of("broken_ref", f"the logo {place} does not exist", remedy)
    with found["Body"] as body:
        content = body.read(_MOST_LOGO_BYTES + 1)
    if not content.startswith(_PNG) or len(content) > _MOST_LOGO_BYTES:
        message = f"the logo {place} is not a PNG file of up to 100 KB"
        raise Failure.of("invalid_value", message, "Upload one that Cognito takes.")
    return base64.b64encode(content).decode()


def addresses_of(cloud: Cloud, layout: Layout) -> tuple[str, ...]:
    """Returns the interfaces' addresses. One that is not found fails, and loses no target."""
    wanted, vpc_id = layout.values.network_interface_ids, layout.values.vpc_id
    if not wanted:
        return ()
    found = in_ec2(
        cloud, layout.home.region, "NetworkInterfaces", network_interface_id=wanted, vpc_id=vpc_id
    )
    known = {one["NetworkInterfaceId"]: one["PrivateIpAddress"] for one in found}
    if missing := [one for one in wanted if one not in known]:
        raise Failure.of(
            "broken_ref",
            f"{layout.home.region} has no {', '.join(missing)} in {vpc_id}",
            f"List in `network_interface_ids` those that `aws ec2 describe-vpc-endpoints --region "
            f"{layout.home.region} --vpc-endpoint-ids {layout.values.vpce_id}` shows.",
        )
    return tuple(sorted(known.values()))


def check_balancer(lookups: Lookups, layout: Layout) -> None:
    held, values, region = lookups.state.cloud, layout.values, layout.home.region
    stored = held.get(layout.key(balancer.BALANCER, "nlb"))
    if not stored or {*(stored.output("subnets") or ())} != {*values.subnet_ids}:
        zones_of(lookups.cloud, layout.home.region, values.subnet_ids, values.vpc_id)
    key = layout.key(balancer.TARGET_GROUP, "vpce-tg")
    wanted, listener = (
        layout.rows()[key].arguments(),
        held.get(layout.key(balancer.LISTENER, "nlb")),
    )
    if not (key in held and listener):
        return
    asked = {"TargetGroupArns": [held[key].id]}
    found = lookups.cloud.call("elbv2", "DescribeTargetGroups", region, GONE, asked)
    for group in (one for one in found["TargetGroups"] if one["LoadBalancerArns"]) if found else ():
        if changed := [name for name, at in _FIXED_IN_A_GROUP.items() if group[at] != wanted[name]]:
            raise Failure.of(
                "resource_busy",
                f"another `{changed[0]}` replaces target group {wanted['name']}, which AWS does "
                "not delete while the listener uses it",
                f"Undo the change. Or run `aws elbv2 delete-listener --region {region} "
                f"--listener-arn {listener.id}`, which stops all traffic until the next apply.",
            )


def check_attributes(lookups: Lookups, layout: Layout, applied: PoolArguments) -> None:
    """Fails if an attribute of the pool's users would be changed or removed."""
    stored = lookups.state.cloud.get(layout.key(cognito.POOL, "pool"))
    wanted = layout.values.user_pool_properties.schemas
    if stored is None or not wanted:
        return
    made = {attribute.get("name") for attribute in stored.output("schemas") or ()}
    for attribute in applied.schemas or ():
        is_kept = any(one.inputs() == attribute.inputs() for one in wanted)
        if attribute.name in made and not is_kept and not stored.is_unfinished:
            raise Failure.of(
                "invalid_value",
                f"Cognito can neither change nor remove the attribute `{attribute.name}`",
                "Restore it in `schema`, and add another under a new name if you need one.",
            )
