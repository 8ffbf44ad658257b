"""A backend's own files: which of them are a stack, and who may read them."""

import gzip
import json
import os
import stat

import pytest

from moorings.clients.folder_access import umask_in
from moorings.clients.store import FolderStore
from moorings.engine.automation.checkpoints import UNSURE, Files
from moorings.problems import Failure

STACK = "cloudflare-dns.acme.corp"
FILE = f".pulumi/stacks/moorings/{STACK}.json"
HISTORY = f".pulumi/history/moorings/{STACK}/{STACK}-1.history.json"
BACKUP = f".pulumi/backups/moorings/{STACK}/{STACK}.1.json"
LATEST = {"resources": [{"urn": "urn", "type": "t"}]}
ZSTD = b"\x28\xb5\x2f\xfd..."


def checkpoint(version=3, **content):
    content = {"stack": STACK, **(content or {"latest": LATEST})}
    return json.dumps({"version": version, "checkpoint": content}).encode()


WHOLE = checkpoint()


@pytest.fixture
def holding(tmp_path):
    def fill(files):
        for key, data in files.items():
            FolderStore(tmp_path).put(key, data)
        return Files(FolderStore(tmp_path))

    return fill


@pytest.mark.parametrize(
    "files",
    [
        *({FILE: data} for data in (b"", b"\n", b"{}", b"null", b"[]", WHOLE[:-9], b"\xff\x00")),
        {FILE: b'{"version": 3, "checkpoint": {}}'},
        {FILE: b'{"version": 4, "checkpoint": null}'},
        {FILE: json.dumps({"version": 3, "deployment": LATEST}).encode()},
        {FILE: checkpoint(snapshot=LATEST)},
        {FILE: checkpoint(latest={"resources": [{}]})},
        {f"{FILE}.gz": gzip.compress(WHOLE)[:-9]},
        {f"{FILE}.zst": b""},
        {FILE: WHOLE, f"{FILE}.gz": gzip.compress(WHOLE)},
        {FILE: WHOLE, f"{FILE}.zst": ZSTD},
        {f"{FILE}.bak": WHOLE},
        {f"{FILE}.bak": WHOLE, HISTORY: b"{}", BACKUP: WHOLE},
        {f"{FILE}.zst.bak": ZSTD, HISTORY: b"{}"},
        {f"{FILE}.1700000000": WHOLE},
        {f"{FILE}.xz": b"...", BACKUP: WHOLE},
    ],
)
def test_a_state_that_cannot_be_read_is_listed_and_fails(holding, files):
    found = holding(files)
    assert found.stack_names() == [STACK]
    with pytest.raises(Failure) as raised:
        found.exported(STACK)
    assert raised.value.problems[0].code == "state_damaged"
    assert found.exported("cloudflare-dns.acme") is None


@pytest.mark.parametrize(
    "files",
    [
        {f"{FILE}.gz": gzip.compress(WHOLE), f"{FILE}.bak": b""},
        {FILE: WHOLE, f"{FILE}.orig": b"", f"{FILE}.1700000000": b"", f"{FILE}.attrs": b""},
        {FILE: checkpoint(Latest=LATEST), f"{FILE}.18c2.tmp": b""},
    ],
)
def test_files_beside_a_whole_state_do_no_harm(holding, files):
    found = holding(files)
    assert (found.stack_names(), found.exported(STACK)["deployment"]) == ([STACK], LATEST)


@pytest.mark.parametrize(
    "files",
    [
        {f"{FILE}.zst": ZSTD},
        {FILE: checkpoint(4)},
        {FILE: b'{"version": 5}'},
        {FILE.replace("moorings/", ""): WHOLE},
    ],
)
def test_other_formats_are_left_to_the_cli_and_count_as_stacks(holding, files):
    found = holding(files)
    assert (found.exported(STACK), found.checkpoint(STACK)) == (UNSURE, *files)


def test_a_stack_that_was_removed_on_purpose_is_absent(holding):
    holding({f"{FILE}.bak": WHOLE}).note_removal(STACK)
    assert (holding({}).stack_names(), holding({}).exported(STACK)) == ([], None)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_folder_is_private(tmp_path):
    FolderStore(tmp_path / "state").put("stacks/a.json", b"{}")
    found = [mode(tmp_path / name) for name in ("state", "state/stacks", "state/stacks/a.json")]
    assert found == [0o700, 0o700, 0o600]


@pytest.mark.parametrize(
    ("root", "folder", "file"),
    [
        (0o755, 0o700, 0o600),
        (0o750, 0o750, 0o640),
        (0o770, 0o770, 0o660),
        (0o2775, 0o2770, 0o660),
        (0o2755, 0o2750, 0o640),
    ],
)
def test_an_open_folder_is_closed_to_all_but_a_group_that_shares_it(tmp_path, root, folder, file):
    tmp_path.chmod(root)
    (tmp_path / "stacks").mkdir(mode=0o755)
    FolderStore(tmp_path).put("stacks/a.json", b"{}")
    assert [mode(tmp_path / name) for name in (".", "stacks", "stacks/a.json")] == [
        root,
        folder,
        file,
    ]


def test_members_keep_access_to_files_that_do_not_get_the_folders_group(tmp_path, monkeypatch):
    tmp_path.chmod(0o770)
    monkeypatch.setattr(os, "getegid", lambda: tmp_path.stat().st_gid + 1)
    assert umask_in(tmp_path) == 0
