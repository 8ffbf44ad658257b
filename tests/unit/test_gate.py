from dataclasses import replace
from datetime import date

import pytest

from moorings.contract.keys import Address
from moorings.contract.plan import Change, ItemPlan
from moorings.engine.planning.gate import Consent, judge, sources_of_consent
from moorings.problems import Failure
from moorings.sources.folder import load_inventory
from tests.support.fleet import Fleet

TODAY = date(2027, 3, 10)
LINK, ROUTE = Address("aws_vpc_peering_connection", "a-b"), Address("aws_route", "a-b-rtb-1")


def item(*changes):
    return ItemPlan("update", "name", "a <-> b", changes)


def change(op, *addresses):
    return Change(op, "type", "name", "noun", addresses=addresses)


WHOLE = item(change("delete", LINK), change("delete", ROUTE, LINK))
ONE_ROUTE = item(change("delete", ROUTE, LINK))


@pytest.fixture
def consent(tmp_path):
    def make(*approvals, flag=False, **fields):
        listed = [{**address._asdict(), "expiration": day} for address, day in approvals]
        Fleet().account("netops", deletionApprovals=listed, **fields).write_inventory(tmp_path)
        return Consent(flag, load_inventory(tmp_path).account("netops"), TODAY)

    return make


def test_only_deletes_and_replacements_need_consent(consent):
    assert judge([item(change("create"), change("update"), change("import"))], 1, consent()) is None
    assert judge([item(change("replace", ROUTE, LINK))], 1, consent()).approvals == (ROUTE,)


def test_a_refusal_asks_for_the_least_that_would_do(consent):
    assert judge([WHOLE], 1, consent()).approvals == (LINK,)
    assert judge([ONE_ROUTE], 1, consent()).approvals == (ROUTE,)


def test_each_form_of_consent(consent):
    assert judge([WHOLE], 1, consent(flag=True)) is None
    assert judge([WHOLE], 1, consent(enableDeletion=True)) is None
    assert judge([WHOLE], 1, consent((LINK, "2027-03-10"))) is None
    assert judge([ONE_ROUTE], 1, consent((ROUTE, "2027-03-10"))) is None


@pytest.mark.parametrize(
    "approval",
    [
        (LINK, "2027-03-09"),
        (ROUTE, "2099-01-01"),
        (Address(LINK.type, "b-a"), "2099-01-01"),
        (Address("aws_route", "a-b"), "2099-01-01"),
    ],
    ids=["expired", "narrower", "another name", "another type"],
)
def test_approvals_that_do_not_cover_a_link(consent, approval):
    assert judge([WHOLE], 1, consent(approval)).approvals == (LINK,)


def test_a_malformed_date_is_an_error_once_reached(consent):
    assert judge([WHOLE], 1, consent((Address("other", "x"), "soon"), (LINK, "2099-01-01"))) is None
    with pytest.raises(Failure, match="`soon` is not a date"):
        judge([WHOLE], 1, consent((LINK, "soon")))


@pytest.mark.parametrize(
    ("going", "held", "refused"), [(10, 10, False), (11, 11, True), (11, 36, True), (12, 40, False)]
)
def test_standing_consent_stops_at_a_mass_deletion(consent, going, held, refused):
    assert bool(judge([WHOLE] * going, held, consent(enableDeletion=True))) == refused
    assert judge([WHOLE] * going, held, consent((LINK, "2099-01-01"), enableDeletion=True)) is None
    assert judge([WHOLE] * going, held, consent(flag=True)) is None


def test_a_stack_without_an_account_file_takes_the_flag():
    assert judge([WHOLE], 1, Consent(False, None, TODAY)).file is None


def test_standing_consent_covers_neither_an_emptied_stack_nor_a_lost_account(consent):
    assert judge([WHOLE] * 2, 2, consent(enableDeletion=True), empties=True).approvals == (LINK,)
    approved = consent((LINK, "2099-01-01"), enableDeletion=True)
    assert judge([WHOLE] * 2, 2, approved, empties=True) is None
    assert "no file" in judge([WHOLE], 9, Consent(False, None, TODAY, standing=True)).reason


def test_a_create_or_update_that_loses_data_needs_consent_too(consent):
    narrow = Address(LINK.type, "a-b:retention")
    shortened = replace(change("update", narrow, LINK), loses_data=True)
    emptied = replace(change("create", ROUTE), loses_data=True, was_lost=True)
    refusal = judge([item(shortened, emptied)], 9, consent())
    assert refusal.approvals == (ROUTE, narrow)
    assert refusal.reason == (
        "1 resource would lose data and 1 resource would be recreated empty without consent"
    )
    assert judge([item(shortened)], 9, consent((narrow, "2099-01-01"))) is None
    assert judge([WHOLE], 9, consent((narrow, "2099-01-01"))).approvals == (LINK,)


def test_each_source_of_consent_is_named(consent):
    both = consent((ROUTE, "2099-01-01"), enableDeletion=True)
    approval, standing = sources_of_consent([WHOLE], both)
    assert approval.startswith("deletionApprovals in data/aws/netops.yml:")
    assert standing.startswith("enableDeletion in data/aws/netops.yml:")
    assert sources_of_consent([WHOLE], consent(flag=True)) == ("--enable-deletion",)
    [listed] = sources_of_consent([WHOLE], consent((ROUTE, "2099-01-01"), (LINK, "2099-01-01")))
    assert listed.endswith(" and 1 further line")
    assert sources_of_consent([item(change("create"))], both) == ()
