"""Comments over HTTP against stand-ins, and the Markdown in them against a CommonMark parser."""

import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from moorings.contract.keys import Address
from moorings.contract.plan import Change, ItemPlan, Plan, Refusal, StackPlan, VaultRead
from moorings.problems import Failure, Origin, Problem
from moorings.publish.target import OutputChange
from moorings.report.comment import PlanComment
from moorings.report.plan_markdown import plan_markdown
from moorings.settings import Settings
from tests.support import forges

pytestmark = pytest.mark.slow


def item(op, name):
    return ItemPlan(
        op, name, "a <-> b", (Change(op, "aws:ec2/route:Route", f"rtb-{name}", "route"),)
    )


def plan_with(*items, name="vpc-peerings.netops", **fields):
    return Plan((StackPlan(name, "vpc-peerings", "netops", items, **fields),))


def post(plan, **settings):
    return PlanComment(Settings(**settings)).post(plan)


def tokens_of(markdown):
    for token in MarkdownIt("commonmark").parse(markdown):
        yield from token.children or [token]


@pytest.fixture(params=[forges.GitLab, forges.GitHub])
def forge(request, monkeypatch):
    with forges.running(request.param()) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


def test_what_is_pending_heads_the_comment_and_counts_as_a_difference():
    waiting = Problem("pending", "cluster elm has no VPC yet", severity="warning")
    alone = plan_with(problems=(waiting,))
    assert (alone.exit_code(), alone.exit_code(detailed=True)) == (0, 4)
    assert plan_markdown(alone).startswith("**Moorings: pending.** Pending: 1 ")
    text = plan_markdown(plan_with(item("delete", "old"), problems=(waiting,)))
    assert text.index(waiting.message) < text.index("Deletions in")


def test_data_loss_its_consent_and_new_reads_of_vault_are_not_folded_away():
    change = Change("update", "t", "logs", "log group", loses_data=True, caution="deletes old logs")
    plan = plan_with(
        ItemPlan("update", "logs", "in us-east-1", (change,)),
        consent=("--enable-deletion",),
        vault_reads=(VaultRead("teams/api", "logs", "copied"),),
    )
    shown = plan_markdown(plan).partition("<details>")[0]
    assert shown.startswith("**Moorings: ready, with data loss.**")
    assert all(part in shown for part in ("deletes old logs", "--enable-deletion", "teams/api"))


def test_a_secret_that_goes_heads_the_comment_though_no_resource_changes():
    moved = [OutputChange(op, f"alder/shop/{op}", (), "kubernetes") for op in ("create", "delete")]
    shown = plan_markdown(plan_with(outputs=(*moved,))).partition("<details>")[0]
    assert ("Deletes 1 Kubernetes Secret." in shown, "- alder/shop/delete" in shown) == (True, True)


def test_one_comment_is_found_on_any_page_and_a_strangers_copy_is_left_alone(forge):
    post(plan_with(item("create", "one")))
    [ours] = forge.comments
    forge.comments.clear()
    copy = forge.add("stranger", ours["body"])
    for number in range(260):
        forge.add(forge.robot if number == 130 else "reviewer", ours["body"] * (number == 130))
    before = len(forge.comments)
    for _ in range(2):
        assert post(plan_with(item("create", "two"))) == ()
    assert "+ two" in forge.comments[131]["body"]
    assert (len(forge.comments), copy["body"], len(forge.writes())) == (before, ours["body"], 2)


def test_jobs_for_other_stacks_keep_their_own_comments(forge):
    for shard in ("1/2", "2/2", "1/2"):
        post(plan_with(item("delete", "one")), shard=shard)
    assert [re.findall(r"--shard \S+`", c["body"]) for c in forge.ours()] == [
        ["--shard 1/2`"],
        ["--shard 2/2`"],
    ]


def test_a_rate_limit_is_waited_out_and_a_lost_answer_doubles_nothing(forge):
    forge.throttled_writes, forge.lost_answers = 1, 1
    assert post(plan_with(item("create", "one"))) == ()
    assert (len(forge.ours()), forge.too_early) == (1, 0)
    forge.throttled_writes, forge.throttle_status = 1, 429
    assert post(plan_with(item("create", "two"))) == ()
    assert ("+ two" in forge.ours()[0]["body"], forge.too_early) == (True, 0)


def test_a_huge_plan_is_cut_and_keeps_its_deletions(forge):
    items = (*(item("create", f"{'é' * 60}-{n}") for n in range(9000)), item("delete", "vital"))
    assert post(plan_with(*items)) == ()
    [comment] = forge.ours()
    assert forge.max_length * 0.95 < len(comment["body"].encode()) <= forge.max_length
    assert comment["body"].index("- vital") < 400
    assert "Cut to fit." in [token.content for token in tokens_of(comment["body"])]


def test_refusals_name_the_token_that_is_needed(forge, monkeypatch):
    [name] = [name for name, value in forge.env.items() if value == forge.token]
    forge.may_write = False
    [problem] = post(plan_with())
    assert (forge.request_url in problem.message, name in problem.remedy) == (True, True)
    assert len(forge.writes()) == 1
    monkeypatch.setenv(name, "not-the-right-token")
    assert "401" in post(plan_with())[0].message
    monkeypatch.delenv(name)
    with pytest.raises(Failure) as raised:
        post(plan_with())
    assert name in raised.value.problems[0].remedy


def test_a_personal_github_token_and_the_event_file_work_too(monkeypatch, tmp_path):
    (tmp_path / "event").write_text(json.dumps({"pull_request": {"number": 12}}))
    with forges.running(forges.GitHub()) as github:
        event = {"GITHUB_REF": "refs/heads/main", "GITHUB_EVENT_PATH": str(tmp_path / "event")}
        for name, value in (github.env | event).items():
            monkeypatch.setenv(name, value)
        post(plan_with())
        github.robot = "service-user"
        for name in ("one", "two"):
            post(plan_with(item("create", name)))
    assert ["+ two" in comment["body"] for comment in github.comments] == [False, True]


def test_the_verdict_deletions_and_approvals_come_first_and_details_are_folded():
    approval = Address("aws_route", "vpc-1-vpc-2-rtb-3")
    refusal = Refusal("1 resource would go", (approval,), "2027-01-01", "data/aws/netops.yml")
    output = OutputChange("create", "outputs/new", ("vpc_id",))
    plan = plan_with(
        item("create", "new"), item("delete", "old"), refusal=refusal, outputs=(output,)
    )
    text = plan_markdown(plan)
    assert text.startswith("**Moorings: refused.** Resources: 1 to delete, 1 to create.")
    landmarks = ("- old:", "deletionApprovals", "+ new:")
    landmarks += ("route rtb-new", "<details>", "new (vpc_id)")
    assert sorted(landmarks, key=text.index) == list(landmarks)
    [pasted] = [token.content for token in tokens_of(text) if token.info == "yaml"]
    assert yaml.safe_load(pasted) == {
        "deletionApprovals": [approval._asdict() | {"expiration": "2027-01-01"}]
    }


PIECES = ("`", "```", "\n", "\r", "\u2028", "/merge", "@all", "<img src=x>", "</details>", "<!--")
PIECES += ("[a](b)", "#1", " ", "    ", "\\", "|", "*", "~~~", "$")


@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from([None, 300, 900, 1500]))
def test_inventory_text_stays_text(pieces, limit):
    text = "".join(pieces) + "MARK" + "".join(reversed(pieces))
    problems = (Problem("code", text, text, Origin(text, 1, text)),)
    plan = plan_with(
        item("create", text),
        item("delete", text),
        name=text,
        identity_changes=(text,),
        outputs=(OutputChange("update", text, (text,)),),
        refusal=Refusal(text, (Address(text, text),), text, text, text),
        problems=(*problems, problems[0].as_warning()),
    )
    markdown = plan_markdown(Plan(plan.stacks, skipped={text: text}), scope=text, limit=limit)
    assert len(markdown.encode()) <= (limit or 10**6)
    assert not re.search(r"^/", markdown, re.MULTILINE)
    for token in tokens_of(markdown):
        if token.type == "html_block":
            assert re.fullmatch(
                r"<details><summary>[\w ]+</summary>|</details>", token.content.strip()
            )
        elif token.type not in ("fence", "code_inline"):
            assert token.type not in ("html_inline", "link_open", "image", "code_block")
            assert not re.search("MARK|@|#|merge", token.content)
