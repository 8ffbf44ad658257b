import json
import re
import signal
import subprocess
import sys

import pytest
import typer.main
from typer.testing import CliRunner

import moorings
from moorings.cli import app
from moorings.support.redaction import conceal
from tests.support import forges
from tests.support.fleet import pair
from tests.support.git import Repository


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(pair().write_inventory(tmp_path))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield lambda *arguments: CliRunner().invoke(app, arguments)
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_version(run):
    assert run("--version").stdout == f"moorings {moorings.__version__}\n"


def test_help_groups_the_commands_by_task_and_cuts_no_summary(run):
    _, _, _, *sections = run("--help").stdout.split("\n\n")
    listed = {s.partition(":")[0]: re.findall(r"^  (\S+)", s, re.MULTILINE) for s in sections}
    assert listed["Plan and apply"] == ["preview", "apply", "watch"]
    assert "Commands" not in listed
    root = typer.main.get_command(app)
    assert sorted(name for names in listed.values() for name in names) == sorted(root.commands)
    for group, path in ((root, []), (root.commands["sandbox"], ["sandbox"])):
        shown = " ".join(run(*path, "--help").stdout.split())
        for name, command in group.commands.items():
            assert f"{name} {command.help.splitlines()[0]}" in shown


def test_watch_takes_no_yes(run):
    result = run("watch", "--yes")
    assert (result.exit_code, "No such option" in result.stderr) == (2, True)


def test_validate_in_both_formats(run, tmp_path):
    assert (run("validate").exit_code, run("validate").stdout) == (
        0,
        "4 files: 0 errors, 0 warnings.\n",
    )
    (tmp_path / "data/bad.yml").write_text('$schema: /aws/vpc-1.yml\nregion: "[red]\\e[2J"\n')
    text = run("validate")
    assert text.exit_code == 1
    assert (
        "error [invalid_value] data/bad.yml:2: region: `[red]\ufffd[2J` is not an AWS region"
        in text.stdout
    )
    document = json.loads(run("validate", "--format", "json").stdout)
    assert document["format_version"] == 1
    assert {"code": "invalid_value", "file": "data/bad.yml", "line": 2}.items() <= document[
        "errors"
    ][-1].items()


@pytest.mark.parametrize(
    "arguments",
    [
        ["preview", "--bogus"],
        ["preview", "--only", "vpc-peering"],
        ["apply"],
        ["preview", "--comment"],
        ["preview", "--backend=file://state", "--exclude-account", "netop"],
        ["preview", "--backend=file://state", "--exclude-account", "netops"],
        ["preview", "--backend=file://state", "--exclude-account=netops", "--account=netops"],
        ["preview", "--shard", "3/2"],
        ["watch", "--interval", "soon"],
        ["history", "--since", "lately"],
        ["watch", "--listen", "nowhere"],
        ["preview", "--parallel", "0"],
        ["desired", "--account", "netop"],
    ],
)
def test_wrong_usage_exits_with_2(run, arguments):
    assert run(*arguments).exit_code == 2


def test_an_early_failure_is_json_too(run):
    result = run("preview", "-i", "nowhere", "--format", "json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["stacks"], document["errors"][0]["code"]) == (
        1,
        [],
        "no_inventory",
    )


def test_a_bug_shows_its_traceback_only_with_debug_and_never_a_secret(run, monkeypatch):
    secret = "hunter2-" * 2
    conceal(secret)
    monkeypatch.setattr("moorings.operations.validation.validate", lambda *_: {}[secret])
    plain, debugged = run("validate"), run("validate", "--debug")
    assert (plain.exit_code, debugged.exit_code) == (1, 1)
    assert ("Traceback" in plain.output, "Traceback" in debugged.output) == (False, True)
    assert "--debug" in plain.stderr
    assert secret not in plain.output + debugged.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"pydantic", "boto3", "pulumi", "hvac", "yaml", "rich"}),
        (["validate"], {"boto3", "botocore", "pulumi", "hvac", "httpx"}),
        (["preview"], {"pulumi_aws", "moto", "moorings.sandbox", "httpx", "moorings.reachability"}),
    ],
)
def test_a_command_imports_only_what_it_needs(tmp_path, arguments, unwanted):
    code = "import atexit, sys; atexit.register(lambda: print('\\nLOADED', *sys.modules))"
    code += "; import moorings.__main__"
    pair().write_inventory(tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=tmp_path,
        env={"PATH": ""},
        capture_output=True,
        text=True,
    )
    loaded = set(done.stdout.partition("LOADED")[2].split())
    assert "moorings.cli" in loaded
    assert loaded & unwanted == set()


def test_validate_puts_faults_on_the_diff_of_either_forge(run, tmp_path):
    Repository(tmp_path)
    pair().write_inventory(tmp_path / "sub")
    bad = tmp_path / "sub/data/a,b.yml"
    bad.write_text('$schema: /dependencies/terraform-state-1.yml\nregion: "50%\\n::warning::x"\n')
    options = ("validate", "-i", "sub", "--github-annotations", "--gitlab-report", "report.json")
    result = run(*options)
    [command] = [line for line in result.stdout.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith(
        "::error file=sub/data/a%2Cb.yml,line=2,title=invalid_value::region: `50%25%0A::warning"
    )
    [entry] = json.loads((tmp_path / "report.json").read_text())
    assert entry["location"] == {"path": "sub/data/a,b.yml", "lines": {"begin": 2}}
    assert (result.exit_code, entry["severity"], entry["check_name"]) == (
        1,
        "major",
        "invalid_value",
    )

    bad.write_text(f"\n{bad.read_text()}")
    assert json.loads(run(*options, "--format", "json").stdout)["errors"]
    assert (
        json.loads((tmp_path / "report.json").read_text())[0]["fingerprint"] == entry["fingerprint"]
    )


def test_a_run_that_fails_early_replaces_the_comment_too(run, monkeypatch, tmp_path):
    with forges.running(forges.GitLab()) as gitlab:
        for name, value in gitlab.env.items():
            monkeypatch.setenv(name, value)
        assert run("preview", "--comment", "-i", "nowhere").exit_code == 1
        [comment] = gitlab.ours()
        assert "no_inventory" in comment["body"]
        (tmp_path / "moorings.toml").write_text("attempts = [")
        assert run("preview", "--comment").exit_code == 1
    assert "invalid_syntax" in gitlab.ours()[0]["body"]


def test_markdown_puts_a_result_that_is_no_plan_into_a_code_block(run):
    lines = run("validate", "--format=markdown").stdout.splitlines()
    assert (lines[0][:3], lines[1:]) == ("```", ["4 files: 0 errors, 0 warnings.", "```"])


def test_with_json_logs_each_line_on_stderr_is_an_object(run):
    lines = run("preview", "--log-format=json", "--backend=nowhere").stderr.splitlines()
    logged = [json.loads(line) for line in lines]
    assert [(line["level"], line.get("code")) for line in logged] == [
        ("info", None),
        ("error", "no_backend"),
    ]


@pytest.mark.slow
def test_a_name_outside_the_locales_character_set_is_shown(tmp_path):
    fleet = pair()
    fleet["alder"]["name"] = "Zoë"
    command = [sys.executable, "-m", "moorings", "validate", "-i", fleet.write_inventory(tmp_path)]
    done = subprocess.run(
        command, env={"PYTHONIOENCODING": "ascii"}, capture_output=True, text=True
    )
    assert r"`Zo\xeb` is not a usable name" in done.stdout
