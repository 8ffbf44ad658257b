"""Picks from an old state the resources of a ROSA authenticator whose addresses do not suffice."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from moorings.contract.keys import Address, ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.kinds import alb_types as balancer
from moorings.integrations.aws_resources.kinds import cognito_types as cognito
from moorings.integrations.aws_resources.kinds import gateway_types as gateway
from moorings.integrations.aws_resources.kinds.rosa_layout import DEPLOYED, Layout

_TYPES = cognito.TYPES | gateway.TYPES
_DEFAULTS = {
    "authorizer_result_ttl_in_seconds": 300,
    "connection_type": "INTERNET",
    "identity_source": "method.request.header.Authorization",
    "timeout_milliseconds": 29000,
}
"""What the provider resets these to. It empties the other arguments that files leave out."""


def old_resources(
    layout: Layout, key: ResourceKey, addressed: list[OldResource], old: OldState
) -> list[OldResource]:
    rows = layout.rows()
    role = old.at(Address("aws_iam_role", "lambda_role"))
    # The addresses lack the identifier, so they may be those of another entry.
    if not role or role.text("name") != rows[layout.key(iam.ROLE, "lambda")].fixed["name"]:
        return []
    fixed = rows[key].fixed
    if key == layout.key(iam.ROLE_ATTACHMENT, "lambda"):
        # Terraform had it inside the role.
        return [replace(role, attributes={"id": role.id, "role": role.text("name"), **fixed})]
    if key.type == balancer.ATTACHMENT:
        # Terraform numbered them by their place in the list.
        return [
            target
            for target in old.of_type("aws_lb_target_group_attachment")
            if ".vpce_attachment_" in target.address
            and target.text("target_id") == fixed["target_id"]
        ]
    if key.type == gateway.DEPLOYMENT:
        return _deployment(layout, addressed, old)
    return addressed


def _deployment(layout: Layout, addressed: list[OldResource], old: OldState) -> list[OldResource]:
    """Returns it with our triggers. If the files have moved on, the first apply must deploy."""
    rows = {key: row for key, row in layout.rows().items() if row.type in _TYPES}
    made = {key: old.at(Address(_TYPES[key.type].terraform, r.old_name)) for key, r in rows.items()}
    ids = [one.id if (one := made[key]) else "" for key in layout.linked()]
    wanted = {key: row.arguments() for key, row in rows.items() if row.type in DEPLOYED}
    redirect = wanted[layout.key(gateway.INTEGRATION_RESPONSE, "auth")]
    redirect["response_parameters"] = layout.redirect(ids[0])
    link = rows[layout.key(gateway.LINK, "link")].fixed["target_arn"]
    wanted[layout.key(gateway.LINK, "link")] = {"target_arns": [link]}
    for key, arguments in wanted.items():
        had = one.attributes if (one := made[key]) else None
        given = {name: value for name, value in arguments.items() if name != "tags"}
        if had is None or not all(_is_same(value, had.get(name)) for name, value in given.items()):
            return []
        unset = (had.keys() & _TYPES[key.type].reset) - {*given, "description"}
        if not all(_is_same(_DEFAULTS.get(name), had[name]) for name in unset):
            return []
    triggers = {"triggers": layout.triggers(ids)}
    return [replace(one, attributes={**one.attributes, **triggers}) for one in addressed]


def _is_same(wanted: Any, had: Any) -> bool:
    """Compares an argument with its attribute, in which a block is a list of one."""
    if isinstance(had, list) and len(had) == 1 and not isinstance(wanted, list):
        if isinstance(wanted, Mapping):
            return all(_is_same(value, had[0].get(name)) for name, value in wanted.items())
        return bool(wanted == had[0])
    if isinstance(wanted, list):
        return sorted(wanted) == sorted(had or ())
    return bool((wanted or None) == (had or None))
