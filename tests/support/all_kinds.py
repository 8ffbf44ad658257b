"""An inventory with every kind and resource type, for the tests that must leave none out."""

from tests.support.namespaces import every_kind
from tests.support.web_kinds import add_web_kinds, prepare_for_web_kinds


def all_kinds(desk):
    """Returns the shop, and gives the desk the secrets and answers that its entries need."""
    shop = every_kind().add("ecr", "open", public=True)
    add_web_kinds(shop, "web")
    prepare_for_web_kinds(desk)
    return shop
