"""Which commits a plan's items are credited to, in real repositories and for each integration."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from moorings.contract.credit import Credit, Edit
from moorings.contract.plan import Change, ItemPlan, Plan, StackPlan
from moorings.engine.planning.attribution import Attribution
from moorings.engine.stacks.provenance import Provenance
from moorings.integrations import registry
from moorings.report.plan_markdown import plan_markdown
from moorings.settings import Settings
from moorings.sources.committed import Checkouts
from tests.support.cloudflare import Estate, record
from tests.support.fleet import Fleet
from tests.support.git import AUTHOR, Repository
from tests.support.namespaces import Shop
from tests.unit.test_comments import tokens_of

pytestmark = pytest.mark.slow


def planned(*names, source="inventory"):
    change = Change("update", "type", "name", "route", source=source)
    return StackPlan("s.a", "s", "a", tuple(ItemPlan("update", n, "", (change,)) for n in names))


class Case:
    """An inventory whose items `one` and `two` can each be edited."""

    def __init__(self, folder):
        self.folder, self.scratch = folder / "repository", folder
        self.fleet.write_inventory(self.folder)
        self.repository = Repository(self.folder)
        self.start = self.repository.commit("Start")
        self.updates = []

    def commit(self, item, value):
        self.edit(item, value)
        self.fleet.write_inventory(self.folder)
        return self.repository.commit(f"Set {item} to {value}")

    def attributed(self, applied, *, base=None, folder=None, source="inventory", **options):
        context = registry.context(Settings(inventory=folder or self.folder))
        [integration] = registry.selected([self.integration])
        stack = SimpleNamespace(
            name="s.a", context=context, integration=integration, unit=self.unit, account=None
        )
        stack.workspace = SimpleNamespace(updates=lambda *_: self.updates)
        items = [
            SimpleNamespace(name=name, key=name, file=self.file, secret=None) for name in self.names
        ]
        run = SimpleNamespace(
            stack=stack,
            plan=planned(*self.names, source=source),
            state=SimpleNamespace(items={}),
            prepared=SimpleNamespace(program=SimpleNamespace(items=items)),
        )
        checkouts = Checkouts(context.settings.inventory, context.inventory, self.scratch)
        whole = SimpleNamespace(context=context, checkouts=checkouts)
        commits = SimpleNamespace(last_of=lambda _: applied)
        return Attribution(whole, commits, base, **{"to_apply": not base} | options)(run, [run])

    def commits(self, *arguments, **options):
        edits = self.attributed(*arguments, **options).edits
        return [[credit.commit for credit in edit.credits] for edit in edits]


class Peerings(Case):
    integration, unit, names = "vpc-peerings", "netops", ("one", "two")

    def __init__(self, folder):
        self.fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16", owner="netops")
        self.fleet["alder"]["spec"]["account"] = {"$ref": "/aws/netops.yml"}
        for number, name in enumerate(self.names):
            self.fleet.vpc(name, "netops", f"10.5{number}.0.0/16")
            self.fleet.link("alder", name, name, assumeRole=None)
        self.file = "data" + next(path for path in self.fleet.files if "alder" in path)
        super().__init__(folder)

    def edit(self, item, value):
        """In a file that the connection only refers to."""
        self.fleet[item]["cidr_block"] = f"10.{value}.0.0/16"


class Resources(Case):
    integration, unit, names = "aws-resources", "shop", ("one-cloudwatch", "two-cloudwatch")

    def __init__(self, folder):
        self.fleet = Shop().add("cloudwatch", "one").add("cloudwatch", "two")
        self.file = "data" + next(path for path in self.fleet.files if "store" in path)
        super().__init__(folder)

    def edit(self, item, value):
        """In a file below resources/."""
        self.fleet.defaults(item)["retention_in_days"] = value


class Records(Case):
    integration = "cloudflare-dns"

    def __init__(self, folder):
        self.records = {name: record(name, name, "A", "192.0.2.1") for name in ("one", "two")}
        self.fleet = Estate().zone_file(*self.records.values())
        self.file = "data" + next(path for path in self.fleet.files if "corp-zone" in path)
        super().__init__(folder)
        inventory = registry.inventory(Settings(inventory=self.folder))
        [dns] = registry.selected([self.integration])
        [self.unit] = dns.accounts(inventory)
        declared = dns.declarations(inventory, self.unit)
        self.names = [next(n for n in declared if n.endswith(name)) for name in self.records]

    def edit(self, item, value):
        self.records[item]["ttl"] = value


@pytest.fixture
def case(request, tmp_path):
    return getattr(request, "param", Peerings)(tmp_path)


@pytest.mark.parametrize("case", [Peerings, Resources, Records], indirect=True)
def test_each_item_gets_its_own_commits_and_not_its_neighbours(case):
    first, second, third = case.commit("one", 60), case.commit("two", 90), case.commit("one", 120)
    (case.folder / case.file).write_text("# A comment.\n" + (case.folder / case.file).read_text())
    case.repository.commit("Only move the lines")
    assert case.commits(case.start) == [[third, first], [second]]
    marks = [(e.is_own, e.is_earlier) for e in case.attributed(case.start, base=second).edits]
    assert marks == [(True, True), (False, True)]
    marks = [(e.is_own, e.is_earlier) for e in case.attributed(first, base=second).edits]
    assert marks == [(True, False), (False, True)]


def test_an_item_that_was_held_since_its_edit_keeps_that_edit(case):
    held = case.commit("one", 60)
    applied = case.commit("two", 90)
    newest = case.commit("two", 120)
    assert case.commits(applied) == [[held], [newest]]
    assert case.commits(None) == [[held], [newest]]


def test_the_retry_of_a_repair_is_credited_to_nobody(case):
    edit = case.commit("one", 60)
    failed = replace(planned("one", "two"), edits=(Edit("one", credits=(Credit(edit, ""),)),))
    case.updates = [{"message": Provenance().for_stack(failed).message()}]
    assert case.commits(edit, source="failed_apply") == [[edit], []]


def test_an_edit_that_is_not_committed_is_credited_to_no_commit(case):
    case.edit("one", 60)
    case.fleet.write_inventory(case.folder)
    assert case.commits(case.start)[0] == []


def test_a_merge_names_who_wrote_its_commits_and_not_who_merged_it(case):
    git = case.repository.git
    git("switch", "--create", "branch")
    case.commit("one", 60)
    git("commit", "--amend", "-m", "Edit\n\nCo-authored-by: Helper <helper@example.invalid>")
    git("switch", "main")
    git("-c", "user.name=Merger", "merge", "--no-ff", "-m", "Merge branch 'x'\n\nTitle", "branch")
    made = Provenance.of_run(Settings(inventory=case.folder))
    read = Provenance.parse(made.for_stack(case.attributed(case.start)).message())
    assert (read.why, read.author) == ("Title", f"{AUTHOR}, Helper <helper@example.invalid>")
    assert (read.merged_by, read.approved_by) == ("Merger <author@example.invalid>", None)


def test_a_shallow_clone_credits_its_commit_only_if_something_vouches_for_it(case, tmp_path):
    first, second = case.commit("one", 60), case.commit("two", 90)
    clone = tmp_path / "shallow"
    case.repository.git("clone", "--depth=1", case.folder.as_uri(), str(clone))
    assert case.commits(first, folder=clone) == [[second], [second]]
    assert case.commits(case.start, folder=clone, reviewed_as_own={"s.a": ["two"]}) == [
        [],
        [second],
    ]
    made = Provenance.of_run(Settings(inventory=clone))
    told = made.for_stack(case.attributed(case.start, folder=clone))
    assert (told.commit, told.author, told.why) == (
        second,
        None,
        "Changes that were traced to no commit",
    )


def test_a_commits_words_stay_text_in_the_comment_and_forge_no_line_of_the_message():
    text = "```\n/merge @all\nApproved-By: forged\nItem: {}"
    credit = Credit("a" * 40, text, (text,), None, text, text)
    edit = Edit("one", credits=(credit,), is_earlier=True, earlier=(credit,))
    stack = replace(planned("one"), edits=(edit,), credits=(credit,))
    prose = "".join(t.content for t in tokens_of(plan_markdown(Plan((stack,)))) if t.type == "text")
    assert ("earlier changes to 1 item" in prose, "@all" in prose) == (True, False)
    read = Provenance.parse(Provenance(commit="b" * 40).for_stack(stack).message())
    assert (read.approved_by, read.credits, len(read.deeds)) == (None, (credit,), 1)
    assert (read.deeds[0].commits, read.deeds[0].resources) == ((credit.commit,), "update 1 route")


def test_a_huge_update_keeps_its_first_items_and_counts_the_rest():
    stack = planned(*(f"item-{number:04}" for number in range(3000)))
    message = Provenance().for_stack(stack).message()
    read = Provenance.parse(message)
    assert (len(message) < 20_000, read.deeds[0].name) == (True, "item-0000")
    assert len(read.deeds) + read.deeds_left_out == 3000
