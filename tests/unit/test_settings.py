import pytest

from moorings.context import Context
from moorings.inventory.access import SecretRef
from moorings.problems import Failure
from moorings.settings import load_settings
from tests.support.fleet import SETTINGS, Fleet


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "moorings.toml"


def test_a_flag_beats_the_environment_which_beats_the_file(toml, monkeypatch):
    toml.write_text('backend = "file"\norg = "file"\nparallel = 1\nenable-deletion = true\n')
    monkeypatch.setenv("MOORINGS_BACKEND", "environment")
    monkeypatch.setenv("MOORINGS_ORG", "environment")
    monkeypatch.setenv("MOORINGS_ACCOUNT", "a, b")
    found = load_settings(backend="flag", org=None, enable_deletion=False)
    assert (found.backend, found.org, found.parallel) == ("flag", "environment", 1)
    assert (found.account, found.enable_deletion) == (("a", "b"), False)


def test_consent_in_the_file_is_standing_consent(toml):
    toml.write_text("enable_deletion = true\n")
    assert load_settings().is_deletion_standing
    assert not load_settings(enable_deletion=True).is_deletion_standing


def test_the_file_is_found_beside_the_inventory_and_its_paths_are_its_own(toml, tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/moorings.toml").write_bytes('vault_jwt_file = "jwt"\r\n'.encode("utf-16"))
    assert load_settings(inventory=tmp_path / "repo").vault_jwt_file == tmp_path / "repo/jwt"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('org = "a"\nbakend = "b"\n', 2, "Did you mean `backend`?"),
        ('org = "a"\nparallel = 0\n', 2, "parallel"),
        ("org = a\n", 1, "not valid TOML"),
        ('\n[aws_account.netops]\nprofile = "a"\n', 2, "Did you mean `aws_accounts`?"),
        ('[aws_accounts.netops]\nrole = "admin"\n', 2, "not a role ARN"),
        ('secrets_provider = "rot13"\n', 1, "hashivault"),
    ],
)
def test_a_fault_in_the_file_names_its_line(toml, text, line, words):
    toml.write_text(text)
    with pytest.raises(Failure) as caught:
        load_settings()
    [problem] = caught.value.problems
    assert (problem.origin.file, problem.origin.line) == ("moorings.toml", line)
    assert words in f"{problem.message} {problem.remedy}"


def test_a_fault_in_the_environment_names_the_variable(toml, monkeypatch):
    monkeypatch.setenv("MOORINGS_PARALLEL", "many")
    with pytest.raises(Failure, match="MOORINGS_PARALLEL"):
        load_settings()


@pytest.mark.parametrize("fields", [{"vault": False}, {}], ids=["false", "absent"])
def test_secrets_come_from_the_file_when_vault_is_off(toml, tmp_path, fields):
    fleet = Fleet()
    fleet.files["/settings.yml"] = {"$schema": SETTINGS, **fields}
    fleet.write_inventory(tmp_path)
    toml.write_text('[creds.ocm]\nplain = "one"\ncoded = "dHdv"\n')
    secrets = Context(load_settings()).secrets
    assert secrets.exact(SecretRef("creds/ocm", "plain")) == "one"
    assert secrets.exact(SecretRef("creds/ocm", "coded", is_base64=True)) == "two"
    for wrong, words in (
        (SecretRef("creds/aws", "x"), r"no table \[creds.aws\]"),
        (SecretRef("creds/ocm", "x"), "has no `x`"),
        (SecretRef("creds/ocm", "plain", is_base64=True), "not base64"),
    ):
        with pytest.raises(Failure, match=words):
            secrets.exact(wrong)
