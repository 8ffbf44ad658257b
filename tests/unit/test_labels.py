"""A peering's label: its name is safe in a URN, and a run that finds it missing makes it."""

from pathlib import Path

from moorings.contract.labels import LABEL_TYPE
from moorings.contract.names import ITEM_TYPE, urn
from moorings.engine.planning.narrow import quiet_items, targeted
from moorings.engine.planning.prepare import Prepared
from moorings.engine.program import Program
from tests.unit.test_stored_state import read

STATE = read((Path(__file__).parent / "stored/state-format-2.json").read_text())
[LINK] = STATE.items.values()


def prepared(state, link=LINK):
    return Prepared(Program((link,), {}, state.ledger), state, state, (), (), ())


def with_label(link):
    [holder] = STATE.of_type(ITEM_TYPE)
    own = urn(STATE.name, f"{ITEM_TYPE}${LABEL_TYPE}", link.label.name)
    return STATE.with_entries([{"urn": own, "type": LABEL_TYPE, "parent": holder.urn}])


def test_a_name_cannot_divide_a_urn_widen_a_target_or_colour_the_display():
    odd = LINK.model_copy(update={"name": "a::b*\n<{%fg 1%}>ü"})
    assert odd.label.name == f"a--b--<--fg 1-->ü ({LINK.summary}) {LINK.key}"


def test_a_link_is_quiet_only_once_it_has_its_label():
    assert quiet_items(prepared(STATE), {LINK.key}) == set()
    assert quiet_items(prepared(with_label(LINK)), {LINK.key}) == {LINK.key}


def test_a_rename_targets_the_old_label_and_the_new_one():
    renamed = LINK.model_copy(update={"name": "other"})
    targets = targeted(prepared(with_label(LINK), renamed), ()).targets
    assert {f"**{LABEL_TYPE}::{link.label.name}" for link in (LINK, renamed)} <= {*targets}
