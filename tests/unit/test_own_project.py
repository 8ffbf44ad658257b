"""An edit of `Pulumi.yaml` or `stacks/` is never left out in silence."""

import shutil

import pytest

from moorings.engine.automation.own_project import has_own_project, unused_edits
from tests.support.manual import ROOT

MAIN, PROJECT = "stacks/__main__.py", "Pulumi.yaml"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / PROJECT, tmp_path)
    shutil.copytree(ROOT / "stacks", tmp_path / "stacks")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def append(path, text):
    path.write_text(path.read_text() + text)


def test_the_shipped_files_pass_however_they_are_saved(folder):
    for path in (folder / MAIN, folder / PROJECT):
        path.write_bytes(b"\xef\xbb\xbf# a comment\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (has_own_project(), unused_edits()) == (True, [])


@pytest.mark.parametrize(
    ("file", "text", "place", "says"),
    [
        (MAIN, "aws.s3.Bucket('mine')\n", f"{MAIN}:6", "does more than"),
        (MAIN, "def (\n", f"{MAIN}:6", "does more than"),
        (PROJECT, "backend: {url: 's3://mine'}\n", PROJECT, "sets `backend`"),
    ],
)
def test_an_edit_is_a_warning_with_its_place(folder, file, text, place, says):
    append(folder / file, text)
    [problem] = unused_edits()
    assert (problem.code, problem.is_error, str(problem.origin)) == ("program_edited", False, place)
    assert says in problem.message


@pytest.mark.parametrize("project", ["name: mine\n", "[", "", None])
def test_another_project_is_none_of_our_business(folder, project):
    append(folder / MAIN, "aws.s3.Bucket('mine')\n")
    (folder / PROJECT).unlink()
    if project is not None:
        (folder / PROJECT).write_text(project)
    assert (has_own_project(), unused_edits()) == (False, [])
