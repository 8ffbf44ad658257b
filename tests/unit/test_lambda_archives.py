"""The setting `lambda_archives`, and the client that fetches what it lists."""

import hashlib
import json

import pytest
from werkzeug import Request, Response
from werkzeug.utils import redirect

from moorings.clients.archives import Archives
from moorings.problems import Failure
from moorings.settings import load_settings
from tests.support.archives import zipped
from tests.support.servers import serving

CODE = zipped("one")
SHA = hashlib.sha256(CODE).hexdigest()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def site():
    asked = []

    @Request.application
    def answer(request):
        asked.append(request.path)
        pages = {"/latest": redirect("/code.zip"), "/code.zip": Response(CODE)}
        pages["/other.zip"] = Response(zipped("other"))
        return (pages | {"/page": Response("<html>")}).get(request.path, Response(status=404))

    with serving(answer) as url:
        yield url, asked


def archives(source, sha256=SHA):
    return Archives(load_settings(lambda_archives={"feed": {"source": source, "sha256": sha256}}))


def problem_of(call, *arguments):
    with pytest.raises(Failure) as caught:
        call(*arguments)
    [problem] = caught.value.problems
    return problem


def test_a_path_is_relative_to_the_settings_file_and_a_checksum_may_be_pasted(tmp_path):
    (folder := tmp_path / "ops").mkdir()
    (folder / "code.zip").write_bytes(CODE)
    text = f'[lambda_archives.feed]\nsource = "code.zip"\nsha256 = "SHA256:{SHA.upper()} "\n'
    (folder / "moorings.toml").write_text(text)
    found = Archives(load_settings(folder / "moorings.toml"))
    assert found.content("feed", found.checksum("feed")) == CODE
    assert found.content("feed", "0" * 64) is None


def test_a_download_follows_redirects_and_is_repeated_only_if_its_copy_is_damaged(site, tmp_path):
    url, asked = site
    asked.clear()
    assert [archives(f"{url}/latest").content("feed", SHA) for _ in range(2)] == [CODE, CODE]
    assert asked == ["/latest", "/code.zip"]
    [copy] = (tmp_path / "cache/moorings/archives").iterdir()
    copy.write_bytes(zipped("other"))
    assert archives(f"{url}/code.zip").content("feed", SHA) == CODE
    assert len(asked) == 3


@pytest.mark.parametrize(
    ("path", "code", "words"),
    [
        ("/code.zip", "checksum_mismatch", f"has the SHA-256 {SHA}"),
        ("/page", "archive_unreadable", "no zip file"),
        ("/gone?signature=hush", "archive_unreadable", "HTTP 404"),
    ],
)
def test_other_content_is_refused_and_not_kept(site, tmp_path, path, code, words):
    problem = problem_of(archives(site[0] + path, "0" * 64).content, "feed", "0" * 64)
    assert (problem.code, words in problem.message) == (code, True)
    assert "hush" not in problem.message
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("is_downloaded", [False, True])
def test_a_checksum_that_is_pasted_twice_gives_no_function_the_others_code(
    site, tmp_path, is_downloaded
):
    (tmp_path / "other.zip").write_bytes(zipped("other"))
    sources = {"feed": f"{site[0]}/code.zip", "other": "other.zip"}
    sources |= {"other": f"{site[0]}/other.zip"} if is_downloaded else {}
    listed = {name: {"source": source, "sha256": SHA} for name, source in sources.items()}
    found = Archives(load_settings(lambda_archives=listed))
    assert found.content("feed", SHA) == found.content("renamed", SHA) == CODE
    assert problem_of(found.content, "other", SHA).code == "checksum_mismatch"


def test_a_name_that_looks_like_a_url_is_never_opened(site):
    url, asked = site
    asked.clear()
    assert problem_of(archives("code.zip").checksum, f"{url}/code.zip").code == "archive_missing"
    assert asked == []


@pytest.mark.parametrize(
    ("source", "sha256"),
    [("ftp://files/a.zip", SHA), ("https://me:hush@files/a.zip", SHA), ("", SHA), ("a.zip", "ab")],
)
def test_a_faulty_setting_is_named(source, sha256, monkeypatch):
    listed = {"feed": {"source": source, "sha256": sha256}}
    monkeypatch.setenv("MOORINGS_LAMBDA_ARCHIVES", json.dumps(listed))
    problem = problem_of(load_settings)
    assert problem.message.startswith("MOORINGS_LAMBDA_ARCHIVES: ")
    assert "hush" not in problem.message


def test_a_file_that_a_merge_request_can_edit_may_not_list_archives(tmp_path, monkeypatch):
    text = f'strict = true\n[lambda_archives.feed]\nsource = "code.zip"\nsha256 = "{SHA}"\n'
    (tmp_path / "moorings.toml").write_text(text)
    monkeypatch.setenv("MOORINGS_ALLOWED_HOSTS", "none")
    problem = problem_of(load_settings)
    assert (problem.code, problem.origin.line) == ("untrusted_setting", 2)


@pytest.mark.parametrize(
    ("checksum", "line", "words"), [("", 4, "sha256 is missing"), ('sha256 = ""\n', 6, "SHA-256")]
)
def test_a_missing_checksum_is_told_at_its_own_archive(tmp_path, checksum, line, words):
    def table(name, rest=f'sha256 = "{SHA}"\n'):
        return f'[lambda_archives.{name}]\nsource = "feed.zip"\n{rest}'

    (path := tmp_path / "moorings.toml").write_text(
        table("a") + table("feed", checksum) + table("z")
    )
    problem = problem_of(load_settings, path)
    assert (problem.origin.line, words in problem.message) == (line, True)
    assert "sha256sum" in problem.remedy
