"""Each kind of AWS resource has a page, whose tables are current and whose example is valid."""

import re
import textwrap

import pytest
import yaml

from moorings.integrations.aws_resources.kinds import KINDS
from moorings.operations.validation import validate
from moorings.sources.folder import load_inventory
from scripts.field_tables import SHARED_PAGE, own_fields, page_of, up_to_date
from tests.support.fleet import account_file, ref
from tests.support.namespaces import Shop

PAGES = [page_of(kind) for kind in KINDS]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"^# ((?:resources|data)/\S+)\n", re.MULTILINE)


def example_of(page):
    """Returns the entries that a page shows, and its files by their paths."""
    entries, files = [], {}
    for language, block in FENCED.findall(page.read_text()):
        unnamed, *named = FILE_NAME.split(textwrap.dedent(block))
        files |= dict(zip(named[::2], named[1::2], strict=True))
        if language == "yaml" and (listed := yaml.safe_load(unnamed)):
            assert isinstance(listed, list), "list entries, or begin with `# resources/<path>`"
            entries += listed
    return entries, files


def test_each_kind_has_a_page_and_no_other_page_has_fields():
    pages = page_of("any").parent.glob("*.md")
    assert {page.stem for page in pages if "<!-- fields -->" in page.read_text()} == set(KINDS)


@pytest.mark.parametrize("page", [SHARED_PAGE, *PAGES], ids=lambda page: page.stem)
def test_the_tables_are_those_of_the_models(page):
    assert page.read_text() == up_to_date(page), "run `python -m scripts.field_tables`"


@pytest.mark.parametrize("kind", KINDS)
def test_each_field_of_an_entry_is_described(kind):
    assert [field.name for field in own_fields(KINDS[kind].values) if not field.meaning] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_example_is_valid_without_a_warning(page, tmp_path):
    entries, files = example_of(page)
    assert page.stem in {entry["provider"] for entry in entries}
    shop = Shop()
    shop["store"]["externalResources"] = [
        {"provider": "aws", "provisioner": ref(account_file("shop")), "resources": entries}
    ]
    shop.write_inventory(tmp_path)
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert validate(load_inventory(tmp_path)) == ()
