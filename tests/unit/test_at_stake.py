"""Which AWS entries a request's run looks at, and when it has to look at all."""

from types import SimpleNamespace

import pytest

from moorings.contract.state import Ledger
from moorings.engine.planning.at_stake import Stakes
from moorings.engine.planning.code_digest import code_digest
from moorings.engine.planning.saved_plan import SavedSecret, SavedStack
from moorings.engine.stacks.provenance import Provenance
from moorings.integrations.aws_resources.integration import AwsResources
from tests.support.namespaces import Desk, Shop

pytestmark = pytest.mark.slow

SUCCEEDED = {"result": "succeeded"}


@pytest.fixture
def at_stake(tmp_path):
    shop, desk = (
        Shop().add("kms", "key").add("cloudwatch", "one").add("cloudwatch", "two"),
        Desk(tmp_path),
    )
    shop.add("sqs", "work", specs=[shop.group("queues", {"kms_master_key_id": "key"}, A="jobs")])
    desk.apply(shop)

    def names(edit, reviewed=None, last=SUCCEEDED, code=None, **settings):
        edit(shop)
        desired, state = desk.desire(shop), desk.state
        state.ledger = Ledger(built_with=code or code_digest(AwsResources))
        stack = SimpleNamespace(name="s", state=state, integration=AwsResources())
        stack.context, stack.last_update = desk.context(shop, **settings), lambda: last
        return sorted(Stakes({"s": reviewed or SavedStack()}).items_in(stack, desired))

    return names


def edit_one(shop):
    shop.defaults("one")["retention_in_days"] = 400


def test_an_edited_entry_brings_its_users_and_nothing_else(at_stake):
    assert at_stake(lambda shop: None) == []
    assert at_stake(lambda shop: shop.defaults("key").update(description="new")) == [
        "key-kms",
        "work-sqs",
    ]


def test_what_the_saved_plan_has_and_what_is_faulty_are_looked_at_too(at_stake):
    secret = SavedSecret(op="create", path="alder/store/work-sqs")
    reviewed = SavedStack(secrets=(secret,), values={"two-cloudwatch": {}})
    assert at_stake(edit_one, reviewed) == ["one-cloudwatch", "two-cloudwatch", "work-sqs"]
    assert "odd-nothing" in at_stake(lambda shop: shop.add("nothing", "odd"))


@pytest.mark.parametrize(
    "reason",
    [
        {"full": True},
        {"code": "of another release"},
        {"last": {"result": "failed"}},
        {"last": SUCCEEDED | {"message": Provenance(held=("two-cloudwatch",)).message()}},
    ],
)
def test_no_entry_is_skipped_when_the_records_prove_nothing(at_stake, reason):
    assert at_stake(edit_one) == ["one-cloudwatch"]
    assert at_stake(edit_one, **reason) == []
