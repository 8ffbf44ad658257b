"""Which commands `moorings pulumi` runs without consent, and which get the program."""

import re
import shlex
from pathlib import Path

import pytest

from moorings.engine.automation.plain_commands import is_harmless, runs_the_program

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "line",
    [
        *("stack", "stack -u", "stack --show-urns -i", "stack ls --all", "stack history --json"),
        *("stack output destroy", "stack export --file rm", "stack --file import export"),
        *("preview -m up", "pre --target destroy", "--stack destroy preview", "-m up preview"),
        *("--color never stack tag ls", "--color=never -v3 -Q stack -s rm output", "--version"),
        *("state get urn", "config", "config get rm", "plugin ls", "about", "whoami -v"),
        *("help destroy", "destroy --help", "stack rm -h", "--help"),
    ],
)
def test_a_command_that_only_reads_is_harmless(line):
    assert is_harmless(shlex.split(line))


@pytest.mark.parametrize(
    "line",
    [
        *("up", "update", "watch", "destroy", "down", "dn", "import a b c", "refresh", "cancel"),
        *("stack rm", "stack remove", "stack delete", "stack import", "stack rename x"),
        *("stack change-secrets-provider passphrase", "stack select --create x", "stack migrate"),
        *("state delete urn", "state remove urn", "state edit", "state unprotect --all"),
        *("stack tag set a b", "stack tag rm a", "config set a b", "plugin rm --all", "logout"),
        *("do aws:s3:Bucket delete x", "api DELETE x", "a-later-command", "stack a-later-one"),
        *("-s preview destroy", "--color never destroy", "-m preview up", "stack -s ls rm"),
        *("stack --show-urns rm ls", "stack -Q rm ls", "-v 3 stack -e remove", "-eQ destroy"),
        *("--yes preview destroy", "--yes --message destroy preview", "stack --force ls rm"),
        *("--show-urns stack destroy", "stack --later-switch rm ls", "stack -- rm", "'' destroy"),
        *("destroy -m --help", "destroy --help=false", "destroy -- --help", "do x --help"),
        *("destroy preview", "stack rm history", "PREVIEW", "'preview '"),
    ],
)
def test_any_other_needs_consent(line):
    assert not is_harmless(shlex.split(line))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *((line, True) for line in ("preview", "--color never up", "--yes up", "watch")),
        *((line, True) for line in ("refresh --run-program", "destroy --run-program=true")),
        *((line, False) for line in ("refresh", "destroy -m up", "stack output preview")),
    ],
)
def test_the_program_is_prepared_for_the_commands_that_run_it(line, expected):
    assert runs_the_program(shlex.split(line)) == expected


def test_the_docs_ask_consent_for_exactly_the_commands_that_need_it():
    text = "".join(page.read_text() for page in DOCS.glob("*.md"))
    shown = re.findall(r"^ *moorings pulumi \S+ (--enable-deletion )?-- (.*)$", text, re.MULTILINE)
    assert len(shown) > 4
    assert [line for consent, line in shown if bool(consent) == is_harmless(line.split())] == []
