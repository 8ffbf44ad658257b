"""The order of two commits, in full clones, shallow ones and none."""

import subprocess
from pathlib import Path

import pytest

from moorings.sources.revisions import Revision, order_of
from moorings.support import git
from tests.support.git import Repository

STORED = (Path(__file__).parent / "stored/applied-commit-format-1.txt").read_text()


def revision(folder):
    head = git.lineage(folder, 13)
    return Revision(head.sha, head.time).after(*head.ancestors)


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "origin").mkdir()
    return Repository(tmp_path / "origin")


@pytest.fixture
def commit(repository, tmp_path, monkeypatch):
    """Makes a commit at this minute, and returns a clone that holds only it."""

    def make(minute):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2027-01-01T10:{minute:02}:00Z")
        clone = tmp_path / repository.commit()
        command = ["git", "clone", "-q", "--depth=1", repository.folder.as_uri(), clone]
        subprocess.run(command, check=True)
        return clone

    return make


def test_a_note_of_format_1_opens_whole():
    found = Revision.parse(STORED)
    assert (found.sha[:4], found.time, found.earlier) == ("4be1", 1798797600, ("91f3b6c05e8a",))
    assert f"{found}\n" == STORED


@pytest.mark.parametrize("text", ["2 4be1c09a7d21 0", "1 --all 0", "1 4be1c09a7d21", "<html>"])
def test_any_other_note_is_not_guessed_at(text):
    assert Revision.parse(text) is None


def test_the_longest_note_fits_into_a_tag():
    assert (
        len(str(Revision("a" * 64, 4_000_000_000).after(*(f"{n:012}" for n in range(40))))) <= 256
    )


def test_git_decides_whatever_the_clocks_say(repository, commit):
    first, second = revision(commit(30)), revision(commit(10))
    assert order_of(first, Revision(second.sha), repository.folder) == "older"
    assert order_of(second, Revision(first.sha, first.time), repository.folder) == "newer"
    assert order_of(second, second, repository.folder) == "same"


def test_a_branch_that_has_forked_is_not_older(repository, commit):
    start = revision(commit(0))
    applied = revision(commit(20))
    repository.git("switch", "--create", "fork", start.sha)
    assert order_of(revision(commit(10)), applied, repository.folder) == "unknown"


def test_a_shallow_clone_knows_a_parent_and_goes_by_time_beyond_it(commit):
    first, same_minute, _, later = commit(0), commit(0), commit(1), commit(2)
    for newer in (same_minute, later):
        assert order_of(revision(first), revision(newer), first) == "older"
        assert order_of(revision(newer), revision(first), newer) == "newer"


def test_without_git_only_what_was_applied_before_is_older():
    last = Revision("b" * 40).after("a" * 40)
    assert [order_of(Revision(c * 40), last, None) for c in "abc"] == ["older", "same", "unknown"]


@pytest.mark.parametrize("is_shallow", [False, True])
def test_what_was_rolled_back_on_purpose_stays_refused(repository, commit, is_shallow):
    clones = good, between, bad, later = [commit(minute) for minute in range(4)]

    def folder(clone):
        return clone if is_shallow else repository.folder

    note = Revision.parse(str(revision(good).succeeding(revision(bad), folder(good))))
    orders = [order_of(revision(clone), note, folder(clone)) for clone in clones]
    assert orders == ["same", "older", "older", "newer"]
    assert revision(between).succeeding(note, folder(between)).undone.sha == bad.name
    assert revision(later).succeeding(note, folder(later)).undone is None


def test_a_note_of_a_rollback_fits_into_a_tag():
    own = Revision("a" * 64, 4_000_000_000).after(*(f"{n:012}" for n in range(40)))
    note = own.succeeding(Revision("b" * 64, 4_000_000_001), None)
    assert (note.undone.sha, len(str(note)) <= 256) == ("b" * 64, True)
