"""The manual's examples have tests, the names that it promises exist, and its links resolve."""

import pkgutil
import re

import pytest

from tests.support.manual import (
    AS_PULUMI_PROGRAM,
    AS_SCRIPTS,
    COMPONENT_PROGRAMS,
    PAGES,
    PYTHON,
    ROOT,
)

AWS = "integrations.aws_resources"
KINDS = {
    "Database": "rds",
    "Bucket": "s3",
    "Cache": "elasticache",
    "ServiceAccount": "service_account",
    "Role": "role",
    "Queues": "sqs",
    "Topic": "sns",
    "Tables": "dynamodb",
    "Repository": "ecr",
    "Key": "kms",
    "LogGroup": "cloudwatch",
    "Secret": "secrets_manager",
    "KafkaCluster": "msk",
    "LoadBalancer": "alb",
    "ScalingGroup": "asg",
    "ParameterGroup": "parameter_group",
}
PUBLIC = {
    "api": "preview save_plan apply adopt history forget unlock repair move discover check",
    "settings": "load_settings",
    "problems": "Failure",
    "topology": "read_topology",
    "reachability.question": "reach",
    "integrations.vpc_peerings.components": "VpcPeering VpcPeeringArgs PeeringSide "
    "PeeringRoutes PeeringRoutesArgs PeeringIngress PeeringIngressArgs PeeringDns PeeringDnsArgs",
    f"{AWS}.components": " ".join(KINDS),
    **{f"{AWS}.kinds.{kind}": f"{component}Spec" for component, kind in KINDS.items()},
    f"{AWS}.kinds.sqs": "QueuesSpec Queue",
    f"{AWS}.spec": "Home KeyRef",
    "engine.neighbours": "Neighbours",
    "engine.program": "run_prepared",
}
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
NAMING_PAGES = ("src", "examples", "scripts", "stacks", "benchmarks")


def test_every_python_block_is_run_by_a_test():
    headings = (*COMPONENT_PROGRAMS, *AS_SCRIPTS, AS_PULUMI_PROGRAM)
    run = [PYTHON[name].block("python") for name in headings]
    block = re.compile(r"^ *``` *py\w*.*?\n(.*?)^ *```", re.MULTILINE | re.DOTALL | re.IGNORECASE)
    shown = [code for page in PAGES for code in block.findall(page.read_text())]
    assert sorted(shown) == sorted(run), "list each example in tests/support/manual.py"


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names_import_and_are_on_the_page(module):
    page = (ROOT / "docs/python.md").read_text()
    for name in PUBLIC[module].split():
        assert callable(pkgutil.resolve_name(f"moorings.{module}:{name}"))
        assert re.search(rf"\b{name}\b", page), name


def anchors_of(page):
    """As GitHub and GitLab derive them from the headings."""
    headings = re.findall(r"^#+ (.+)$", FENCED.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def leads_somewhere(link, start):
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchors_of(target).count(anchor) == 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_relative_link_leads_to_a_file_and_to_one_heading(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCED.sub("", page.read_text()))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_each_page_that_the_source_names_exists():
    files = (path for folder in NAMING_PAGES for path in (ROOT / folder).rglob("*"))
    named = {
        (link, str(path.relative_to(ROOT)))
        for path in files
        if path.is_file() and not {"__pycache__", "vendor"} & {*path.relative_to(ROOT).parts}
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text(errors="replace"))
    }
    assert named
    assert {pair for pair in named if not leads_somewhere(pair[0], ROOT / "README.md")} == set()
