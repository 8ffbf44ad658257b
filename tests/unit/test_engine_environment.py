"""What of the ambient environment reaches Pulumi, and which passphrases it gets."""

from pathlib import Path

import pytest

from moorings.engine.automation.encryption import PASSPHRASE, access_to, is_passphrase_empty
from moorings.engine.automation.environment import clean_environment
from moorings.problems import Failure

VARIABLE, FILE = "PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def test_only_listed_pulumi_variables_and_no_debugging_ones_are_passed_on(scratch, monkeypatch):
    kept = {"PULUMI_ACCESS_TOKEN", "PULUMI_DIY_BACKEND_GZIP", "HTTPS_PROXY", "AWS_CA_BUNDLE"}
    kept |= {"PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", "VAULT_CACERT", "AZURE_STORAGE_KEY"}
    dropped = {
        *("PULUMI_CONTINUE_ON_ERROR", "PULUMI_SKIP_CHECKPOINTS", "PULUMI_RUN_PROGRAM"),
        *("PULUMI_DEBUG_GRPC", "PULUMI_DIY_BACKEND_LEGACY_LAYOUT", "PULUMI_OPTION_TARGET"),
        *("PULUMI_CONFIG", "PULUMI_DEBUG_PROVIDERS", "PULUMI_OF_A_LATER_ENGINE", "TF_LOG_PATH"),
        *("TF_AWS_DEFAULT_TAGS_team", "OTEL_EXPORTER_OTLP_ENDPOINT", "AWS_REGION"),
    }
    for name in kept | dropped:
        monkeypatch.setenv(name, "1")
    assert clean_environment(scratch).keys() & (kept | dropped) == kept


def test_downloads_and_the_login_stay_in_the_users_home(scratch, tmp_path):
    env = clean_environment(scratch)
    home = Path(env["PULUMI_HOME"])
    (home / "plugins/resource-aws").mkdir()
    assert (home.parent, env["PULUMI_CREDENTIALS_PATH"]) == (scratch, str(tmp_path / ".pulumi"))
    assert (tmp_path / ".pulumi/plugins/resource-aws").is_dir()
    assert clean_environment(scratch) == env


def test_a_home_that_cannot_be_made_is_done_without(scratch, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "file/home"))
    env = clean_environment(scratch)
    assert env["PULUMI_CREDENTIALS_PATH"] == env["PULUMI_HOME"]
    # A file in place of the folder keeps Pulumi from logging.
    assert [(p.name, p.is_file()) for p in Path(env["PULUMI_HOME"]).iterdir()] == [("logs", True)]


@pytest.mark.parametrize(
    ("variable", "in_file", "said"),
    [
        ("", None, "Put one there"),
        (" \t", None, "Put one there"),
        (None, "", "the file that"),
        (None, " \r\n", "the file that"),
        ("", "a long one", "Unset it"),
    ],
)
def test_an_empty_passphrase_makes_no_key(scratch, monkeypatch, variable, in_file, said):
    if variable is not None:
        monkeypatch.setenv(VARIABLE, variable)
    if in_file is not None:
        Path("phrase").write_text(in_file)
        monkeypatch.setenv(FILE, "phrase")
    with pytest.raises(Failure) as raised:
        access_to(None, PASSPHRASE, has_key=False)
    [problem] = raised.value.problems
    assert (problem.code, said in problem.message + problem.remedy) == ("empty_passphrase", True)
    access_to(None, PASSPHRASE, has_key=True)
    assert is_passphrase_empty()


def test_a_passphrase_file_is_found_from_the_working_folder(scratch, tmp_path, monkeypatch):
    monkeypatch.setenv(FILE, "phrase")
    with pytest.raises(Failure, match="cannot read phrase"):
        access_to(None, PASSPHRASE, has_key=False)
    Path("phrase").write_text("a long one\n")
    access_to(None, PASSPHRASE, has_key=False)
    assert clean_environment(scratch)[FILE] == str(tmp_path / "phrase")
