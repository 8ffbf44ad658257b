"""Each problem about an entry names that entry's item."""

import pytest

from moorings.problems import Failure
from moorings.report.problems import problems_json
from tests.support.namespaces import Shop, every_kind


def named(problems):
    return {(problem.code, *problem.items) for problem in problems}


@pytest.mark.parametrize(
    ("kind", "fields", "code"),
    [
        ("ecr", {"public": "maybe"}, "invalid_value"),
        ("ecr", {"managed_by_erv2": "maybe"}, "invalid_value"),
        ("ecr", {"tags": ["a"]}, "invalid_value"),
        ("ecr", {"colour": "red"}, "no_effect"),
        ("unheard-of", {}, "not_supported"),
        ("rds", {"replica_source": "absent"}, "broken_ref"),
    ],
)
def test_a_fault_in_an_entry(check, kind, fields, code):
    problems = check(Shop().add("ecr", "sound").add(kind, "faulty", **fields))
    assert named(problems) == {(code, f"faulty-{kind}")}
    assert f"faulty-{kind}" in str(problems_json(problems))


@pytest.mark.parametrize("slip", [{"region": "us-east1"}, {"defaults": "/missing.yml"}])
def test_a_faulty_entry_of_each_kind_faults_none_that_does_not_refer_to_it(check, slip):
    shop = every_kind()
    [block] = shop["store"]["externalResources"]
    first = {entry["provider"]: entry for entry in block["resources"]}
    odd = [{**entry, "identifier": "odd", "tags": "no mapping", **slip} for entry in first.values()]
    for entry in odd:
        entry.pop("output_resource_name", None)
        entry |= {"specs": "no list"} if "specs" in entry else {}
    block["resources"][:0] = odd
    faulty = {name for problem in check(shop) if problem.is_error for name in problem.items}
    assert faulty == {f"odd-{kind}" for kind in first}


def test_a_collision_names_both_entries(check):
    same_user = Shop().add("ecr", "images").add("s3", "images")
    assert named(check(same_user)) == {("duplicate_resource", "images-ecr", "images-s3")}
    same_secret = Shop().add("ecr", "one").add("ecr", "two", output_resource_name="one-ecr")
    assert named(check(same_secret)) == {("duplicate_secret", "one-ecr", "two-ecr")}


def test_a_circle_names_each_entry_in_it(check):
    shop = Shop().add("ecr", "sound")
    for name, other in (("ping", "pong"), ("pong", "ping")):
        shop.add("sqs", name, specs=[shop.group("queues", {"dl_queue": other}, URL=name)])
    assert named(check(shop)) == {("circular_reference", "ping-sqs", "pong-sqs")}


def test_a_lookup_that_fails_for_two_entries_is_one_problem_that_names_both(desk):
    def refuse(**_):
        raise Failure.of("aws_denied", "ECR refuses")

    desk.aws.answers["describe_repositories"] = refuse
    shop = Shop().add("ecr", "one").add("ecr", "two").add("sns", "sound")
    [problem] = desk.desire(shop).problems
    assert problem.items == ("one-ecr", "two-ecr")


def test_the_note_on_an_unmanaged_kind_names_its_entries(desk):
    shop = Shop().add("acm", "one").add("acm", "two")
    problems = desk.desire(shop, unmanaged_kinds=["acm"]).problems
    assert named(problems) == {("unmanaged_kind", "one-acm", "two-acm")}
