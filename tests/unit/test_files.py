"""Files that Moorings writes for `--out`, and the encodings that it reads."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from moorings.problems import Failure
from moorings.support.encoding import decode
from moorings.support.files import write_atomically, write_text


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def failing_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "plan").write_text("old\n")
    return tmp_path / "plan"


def test_a_file_is_replaced_whole_and_keeps_its_mode(plan):
    plan.chmod(0o640)
    with plan.open() as reader:
        write_text(plan, "new", "--out")
        assert reader.read() == "old\n"
    assert (plan.read_text(), mode(plan), [*plan.parent.iterdir()]) == ("new\n", 0o640, [plan])


def test_a_new_file_follows_the_umask_unless_a_mode_is_given(plan):
    write_text(plan.with_name("new"), "new", "--out")
    assert mode(plan.with_name("new")) == mode(plan)
    write_atomically(plan, b"keys", 0o600)
    assert mode(plan) == 0o600


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_is_written_through(plan, link):
    link(plan.with_name("link"), plan)
    write_text(plan.with_name("link"), "new", "--out")
    assert plan.read_text() == "new\n"


@pytest.mark.slow
def test_stdout_is_written_to_whether_it_is_a_pipe_or_a_file(plan):
    code = "import pathlib, moorings.support.files as f; "
    code += "f.write_text(pathlib.Path('/dev/stdout'), 'new', '--out')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"new\n"
    with plan.open("w+") as stream:
        subprocess.run([sys.executable, "-c", code], stdout=stream, check=True)
        assert stream.read() == "new\n"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(plan, monkeypatch):
    monkeypatch.setattr(Path, "replace", failing_with(errno.ENOSPC))
    with pytest.raises(Failure, match="No space left"):
        write_text(plan, "new", "--out")
    assert (plan.read_text(), [*plan.parent.iterdir()]) == ("old\n", [plan])


def test_a_file_that_is_a_mount_is_written_in_place(plan, monkeypatch):
    monkeypatch.setattr(Path, "replace", failing_with(errno.EBUSY))
    write_text(plan, "new", "--out")
    assert (plan.read_text(), [*plan.parent.iterdir()]) == ("new\n", [plan])


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_each_unicode_encoding_gives_the_same_text(encoding, mark):
    assert decode(f"{mark}a: größer 🚢\r\n".encode(encoding), "f") == "a: größer 🚢\n"


def test_another_encoding_is_an_error_at_its_line():
    with pytest.raises(Failure, match="byte 0xf6 is not valid UTF-8") as caught:
        decode("a: 1\nb: größer\n".encode("cp1252"), "f")
    assert str(caught.value.problems[0].origin) == "f:2"
