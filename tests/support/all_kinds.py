"""An inventory with every kind and resource type, for the tests that must leave none out."""

from tests.support import feeds, rosa
from tests.support.namespaces import every_kind
from tests.support.servers_in_a_vpc import SUBNETS, VAULT, VERIFY, Yard, images
from tests.support.web_kinds import add_web_kinds, prepare_for_web_kinds


def all_kinds(desk):
    """Returns the shop, and gives the desk the secrets, answers and archives that it needs."""
    shop = every_kind(Yard).add("ecr", "open", public=True)
    add_web_kinds(shop, "web")
    shop.msk().asg().alb(access_logs=True, mutual_authentication=VERIFY)
    rosa.with_authenticator(rosa.with_endpoint(feeds.with_feeds(shop=shop.drop("audit"))))

    prepare_for_web_kinds(desk)
    desk.folder.mkdir(exist_ok=True)
    rosa.furnished(desk, desk.folder, *feeds.ARCHIVES)
    desk.vault |= VAULT | {feeds.LOGIN_PATH: feeds.LOGIN}
    desk.aws.answers |= {"describe_images": images("ami-1"), "describe_subnets": _subnets}
    return shop


def _subnets(**asked):
    named = {value for one in asked["Filters"] for value in one["Values"]} & {*SUBNETS}
    return {"Subnets": [{"SubnetId": s, "AvailabilityZone": s[-1]} for s in named or SUBNETS]}
