"""An approval covers what existed when the stack first met it, and no later namesake."""

from datetime import UTC, datetime, timedelta

import pytest

from moorings.contract.names import ITEM_TYPE, LEDGER_TYPE, urn
from moorings.contract.plan import Change, ItemPlan
from moorings.contract.state import Ledger, StackState, record_inputs
from moorings.engine.planning.approvals import seen_approvals
from moorings.engine.planning.gate import Consent, judge
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.inputs import route_inputs
from moorings.integrations.vpc_peerings.link import Link
from moorings.sources.folder import load_inventory
from tests.support.fleet import Fleet, pair
from tests.support.offline import desires_of

TODAY = datetime.now(UTC).date()
IN_A_WEEK = TODAY + timedelta(days=7)
OLD, NEW = "2026-01-01T10:00:00.000000001Z", "2026-01-01T10:00:01.123456789Z"


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    [found] = desires_of(pair(api=False), tmp_path_factory.mktemp("pair"))["netops"].items
    return found


def state_of(link, seen=(), *, made=OLD, routes_made=OLD, is_empty=False):
    def entry(type_token, name, **fields):
        return {"urn": urn("s.a", type_token, name), "type": type_token, **fields}

    item = entry(ITEM_TYPE, link.key, inputs=record_inputs(link, Link.FORMAT_VERSION))
    owned = {"parent": item["urn"], "custom": True}
    cloud = [entry(*key, created=made, **owned) for key in (link.request, link.acceptance)]
    cloud += [
        entry(*key, created=routes_made, inputs=route_inputs(table, to), **owned)
        for key, _, table, to in link.routes()
    ]
    ledger = entry(LEDGER_TYPE, "ledger", inputs=record_inputs(Ledger(approvals=seen), 1))
    return StackState("s.a", Link, {"resources": [ledger] if is_empty else [ledger, item, *cloud]})


def account_with(folder, *days, kind="aws_vpc_peering_connection", name="alder-to-birch"):
    listed = [{"type": kind, "name": name, "expiration": str(day)} for day in days]
    Fleet().account("netops", deletionApprovals=listed).write_inventory(folder)
    return load_inventory(folder).account("netops")


def refusal(link, state, account, only=None):
    doomed = (r for r in state.cloud.values() if only in (None, r.type))
    changes = [Change("delete", *r.key, "noun", addresses=link.addresses(r)) for r in doomed]
    consent = Consent(False, account, TODAY, state=state)
    return judge([ItemPlan("delete", link.name, "", (*changes,))], 5, consent)


def test_it_covers_its_link_with_later_routes_and_not_a_later_link(link, tmp_path):
    account = account_with(tmp_path, IN_A_WEEK)
    seen = seen_approvals(state_of(link), [link], account.deletion_approvals)
    assert refusal(link, state_of(link, seen, routes_made=NEW), account) is None
    assert refusal(link, state_of(link, seen, made=None), account) is None
    later = state_of(link, seen, made=NEW, routes_made=NEW)
    assert seen_approvals(later, [link], account.deletion_approvals) == seen
    for only in (None, names.ROUTE):
        assert "is older than what it names" in refusal(link, later, account, only).reason


def test_the_printed_approval_is_a_new_one_even_on_the_same_day(link, tmp_path):
    name = f"{link.requester.vpc_id}-{link.accepter.vpc_id}"
    account = account_with(tmp_path, IN_A_WEEK, name=name)
    later = state_of(link, seen_approvals(state_of(link), [], account.deletion_approvals), made=NEW)
    printed = refusal(link, later, account)
    assert [approval.name for approval in printed.approvals] == [name]
    assert refusal(link, later, account_with(tmp_path, printed.expiration, name=name)) is None


def test_one_that_names_nothing_yet_covers_nothing_that_is_made_then(link, tmp_path):
    account = account_with(tmp_path, TODAY, TODAY - timedelta(days=1))
    [seen] = seen_approvals(state_of(link, is_empty=True), [link], account.deletion_approvals)
    assert refusal(link, state_of(link, (seen,)), account)


def test_another_stacks_approval_leaves_the_ledger_alone(link, tmp_path):
    approvals = account_with(tmp_path, TODAY, kind="aws_db_instance").deletion_approvals
    assert seen_approvals(state_of(link), [link], approvals) == ()
