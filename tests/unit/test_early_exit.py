from datetime import date
from types import SimpleNamespace

import pytest

from moorings.clients.store import FolderStore
from moorings.contract.plan import StackPlan
from moorings.contract.state import Ledger
from moorings.engine.planning.early_exit import EarlyExit, inputs_digest
from moorings.engine.planning.gate import Consent
from moorings.engine.program import Program
from moorings.sources.folder import load_inventory
from tests.support.fleet import pair
from tests.support.offline import desires_of

QUIET = StackPlan("stack", "integration", "account")
APPLIED = StackPlan("stack", "integration", "account", is_applied=True)


@pytest.fixture
def cache(tmp_path):
    return lambda digest, is_apply=False: EarlyExit(
        FolderStore(tmp_path), "stack", digest, is_apply=is_apply
    )


def test_a_preview_hits_until_it_expires_or_an_apply_makes_it_stale(cache, monkeypatch):
    assert cache("a").look_up() == ("MISS", None)
    cache("a").remember(QUIET, 60)
    assert (cache("a").look_up(), cache("b").look_up()[0]) == (("HIT", QUIET), "MISS")
    cache("b", True).remember(QUIET, 60)
    assert cache("a").look_up() == ("STALE", None)
    monkeypatch.setattr("time.time", lambda: 4e9)
    assert cache("a").look_up() == ("EXPIRED", None)


def test_an_apply_hits_only_the_latest_and_never_one_that_changed_something(cache):
    cache("a", True).remember(QUIET, 60)
    assert cache("a", True).look_up()[0] == "HIT"
    cache("b", True).remember(APPLIED, 60)
    assert [cache(digest, True).look_up()[0] for digest in "ab"] == ["MISS", "EXPIRED"]


def test_the_digest_covers_the_gates_inputs_and_the_default_tags(tmp_path):
    def digest(flag=False, day=1, **fields):
        fleet = pair()
        fleet["netops"].update(fields)
        program = Program(tuple(desires_of(fleet, tmp_path)["netops"].items), {}, Ledger())
        prepared = SimpleNamespace(program=program, stored=SimpleNamespace(resources=[], items={}))
        return inputs_digest(
            prepared, Consent(flag, load_inventory(tmp_path).account("netops"), date(2027, 1, day))
        )

    approvals = {"deletionApprovals": [{"type": "a", "name": "b", "expiration": "2027-01-01"}]}
    assert digest() == digest(day=2, description="changes nothing")
    variants = [
        {},
        {"flag": True},
        {"enableDeletion": True},
        approvals,
        {**approvals, "day": 2},
        {"organization": {"tags": {"a": "b"}}},
    ]
    assert len({digest(**variant) for variant in variants}) == len(variants)
