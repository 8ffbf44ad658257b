"""A request's run asks AWS and Vault only about the entries at stake, and about what they use."""

from types import SimpleNamespace

import pytest

from moorings.contract.state import Ledger
from moorings.engine.planning.at_stake import Stakes, lacks_lookups
from moorings.engine.planning.code_digest import code_digest
from moorings.engine.planning.isolation import Restraints, isolate
from moorings.engine.planning.saved_plan import SavedStack
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.problems import Problem, errors_in
from moorings.support import redaction
from tests.support.namespaces import Desk, Shop, every_kind

pytestmark = pytest.mark.slow

ROLE = {"assume_role": {"Service": "ec2.amazonaws.com"}}


class Request:
    """Works out the applied shop as a request's run does, and notes what that asks."""

    def __init__(self, desk, shop, reviewed=None, last="succeeded", **settings):
        context, state = desk.context(shop, **settings), desk.state
        state.ledger = Ledger(built_with=code_digest(AwsResources))
        self.stack = SimpleNamespace(name="s", state=state, integration=AwsResources())
        self.stack.context, self.stack.last_update = context, lambda: {"result": last}
        self.vault_reads, read = [], context.vault.read
        context.vault.read = lambda path, at: self.vault_reads.append(path) or read(path, at)
        desk.aws.calls.clear()
        self.stakes = Stakes({"s": reviewed or SavedStack()})
        skippable = {"shop": self.stakes.skippable_in(self.stack)}
        desires = AwsResources().desire_in_part(context, {"shop": state}, skippable)
        self.desired = desires.stacks["shop"]
        self.chosen = self.stakes.items_in(self.stack, self.desired)
        self.aws_calls = sorted(map(str, desk.aws.calls))
        self.looked_up = {item.key for item in self.desired.items} - self.desired.skipped
        self.codes = {problem.code for problem in errors_in(self.desired.problems)}

    @property
    def lacks_lookups(self):
        return lacks_lookups(self.stack, self.desired, self.chosen)


def applied(folder, shop):
    desk = Desk(folder)
    desk.apply(shop.add("aws-iam-role", "edited", **ROLE))
    shop.listed("edited")["tags"] = {"team": "web"}
    return desk


@pytest.fixture
def whole(tmp_path):
    shop = every_kind()
    return applied(tmp_path, shop), shop


def test_entries_of_every_kind_that_are_not_at_stake_cost_no_call(whole, tmp_path):
    shop = Shop()
    alone, among_all = Request(applied(tmp_path / "alone", shop), shop), Request(*whole)
    assert among_all.chosen == alone.chosen == {"edited-aws-iam-role"}
    assert among_all.aws_calls == alone.aws_calls != []
    assert among_all.vault_reads == []
    assert (among_all.desired.rotations, among_all.lacks_lookups) == ([], False)
    full = Request(*whole, full=True)
    assert len(full.aws_calls) > 10 * len(alone.aws_calls)
    assert sorted(full.vault_reads) == ["secrets/rds/ca", "secrets/shop/payment"]


def test_the_users_of_an_entry_and_all_that_they_use_are_looked_up(tmp_path):
    shop = Shop().add("kms", "key").add("kms", "other-key").add("kms", "unused")
    groups = [
        shop.group("queues", {"kms_master_key_id": key}, **{name.upper(): name})
        for key, name in (("key", "jobs"), ("other-key", "mail"))
    ]
    desk = applied(tmp_path, shop.add("sqs", "work", specs=groups))
    shop.defaults("key")["description"] = "new"
    request = Request(desk, shop)
    assert request.looked_up == {"aws-iam-role/edited", "kms/key", "sqs/work", "kms/other-key"}
    assert not request.lacks_lookups


def test_what_the_saved_plan_has_is_looked_up_though_its_record_is_equal(whole):
    request = Request(*whole, SavedStack(values={"payment-secrets-manager": {}}))
    assert request.vault_reads == ["secrets/shop/payment"]


def test_nothing_is_skipped_after_a_failure_or_without_an_edit(tmp_path):
    shop = Shop().add("ecr", "images")
    desk = applied(tmp_path, shop)
    assert Request(desk, shop).desired.skipped == {"ecr/images"}
    assert not Request(desk, shop, last="failed").desired.skipped
    del shop.listed("edited")["tags"]
    assert not Request(desk, shop).desired.skipped


def test_a_new_entry_still_collides_with_a_skipped_one_and_with_a_foreign_resource(whole):
    desk, shop = whole
    shop.add("aws-iam-role", "DEPLOYER", output_resource_name="second", **ROLE)
    assert Request(desk, shop).codes == {"duplicate_resource"}
    shop.drop("DEPLOYER").add("aws-iam-role", "taken", **ROLE)
    desk.aws.answers["get_role"] = {"Role": {}}
    assert Request(desk, shop).codes == {"unmanaged_resource"}


def test_a_faulty_entry_does_not_bring_back_the_other_lookups(whole):
    desk, shop = whole
    request = Request(desk, shop.add("nothing", "odd"))
    assert request.chosen == {"edited-aws-iam-role", "odd-nothing"}
    assert (request.vault_reads, request.lacks_lookups) == ([], False)


def test_a_new_password_reaches_the_replica_as_in_a_full_run(whole):
    desk, shop = whole
    shop.listed("orders")["reset_password"] = "now"
    narrowed, full = Request(desk, shop), Request(desk, shop, full=True)
    [ours], [theirs] = narrowed.desired.rotations, full.desired.rotations
    assert ours.bound == theirs.bound == {"orders-rds", "orders-copy-rds"}
    assert "elasticache/sessions" in narrowed.desired.skipped


def test_a_key_in_delete_keys_is_replaced_by_any_request(whole):
    desk, shop = whole
    shop["shop"]["deleteKeys"] = ["id-of-robot"]
    request = Request(desk, shop)
    assert [key.name for key in request.desired.superseded] == ["robot"]
    assert ("robot-aws-iam-service-account" in request.chosen, request.lacks_lookups) == (
        True,
        False,
    )


def test_work_that_turns_up_in_a_skipped_entry_asks_for_the_other_lookups(whole):
    desk, shop = whole
    shop["shop"]["deleteKeys"] = ["made-by-hand"]
    leaked = {"AccessKeyMetadata": [{"AccessKeyId": "made-by-hand", "Status": "Active"}]}
    desk.aws.answers["list_access_keys"] = lambda **user: leaked if "robot" in str(user) else None
    request = Request(desk, shop)
    assert "robot-aws-iam-service-account" in request.chosen
    assert request.lacks_lookups


def test_a_skipped_entry_never_reaches_the_engine(whole):
    request = Request(*whole)
    desired, state = request.desired, request.stack.state
    assert desired.skipped <= isolate(desired, state, Restraints(only=request.chosen)).keys
    assert lacks_lookups(request.stack, desired, ())
    with pytest.raises(AssertionError, match="not looked up"):
        isolate(desired, state, Restraints((Problem("x", "y").about("audit-cloudwatch"),)))


def test_the_secrets_of_skipped_entries_stay_hidden(whole, monkeypatch):
    desk, shop = whole
    [database] = [r for r in desk.state.cloud.values() if r.input("password")]
    monkeypatch.setattr(redaction, "_secrets", set())
    monkeypatch.setattr(redaction, "_older", set())
    assert {"rds/orders", "secrets-manager/payment"} <= Request(desk, shop).desired.skipped
    pasted = f"{database.input('password')} payment-token"
    assert redaction.scrub(pasted) == "[secret] [secret]"
