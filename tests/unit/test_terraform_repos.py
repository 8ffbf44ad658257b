"""`terraform-repos` from the command line, with a folder of records and a stand-in for GitLab."""

import json
import shlex
import sys

import pytest
import yaml
from werkzeug import Request, Response

from tests.support import forges, repositories
from tests.support.commands import moorings
from tests.support.fleet import SETTINGS, Fleet, ref
from tests.support.git import Repository
from tests.support.servers import serving
from tests.support.unleash import unleash

pytestmark = pytest.mark.slow

STATE = "/aws/prod-state.yml"


class Bench:
    def __init__(self, folder, gitlab):
        self.folder, self.gitlab = folder, gitlab
        self.records = folder / "records/state/terraform-repo"
        self.output = folder / "work.yaml"
        self.url = f"{gitlab.url}/{repositories.PROJECT}"
        self.old, self.new = gitlab.commit({}), gitlab.commit({})
        self.env = gitlab.env | {"MOORINGS_STATE_URL": str(folder / "records")}
        self.fleet = Fleet().account("prod")
        self.fleet["prod"]["automationToken"]["version"] = 2
        keys = {"terraform-repo": "tf-repo", "terraform-resources": "resources"}
        listed = [{"integration": name, "key": key} for name, key in keys.items()]
        self.fleet.files[STATE] |= {"provider": "s3", "integrations": listed}
        self.add("network")

    def add(self, name, **fields):
        self.fleet.files[f"/repos/{name}.yml"] = {
            "$schema": "/aws/terraform-repo-1.yml",
            "name": name,
            "account": ref("/aws/prod.yml"),
            "repository": self.url,
            "projectPath": "infra",
            "ref": self.old,
            "tfVersion": "1.5.7",
            **fields,
        }

    def run(self, *arguments, expect=0, env=None, to_file=True, record=True):
        self.fleet.write_inventory(self.folder)
        output = ("-o", self.output, "--format=json") if to_file else ()
        is_recorded = record and not {"--dry-run", "--executor"} & {*arguments}
        flags = (*output, *arguments, *(["--record"] if is_recorded else []))
        command = ("terraform-repos", "-i", self.folder, *flags)
        return moorings(*command, expect=expect, env=self.env | (env or {}))

    def listed(self, *arguments, **options):
        self.run(*arguments, **options)
        repos = yaml.safe_load(self.output.read_text())["repos"] if self.output.exists() else []
        return [(repo["name"], repo["delete"]) for repo in repos]

    def stored(self):
        return {path.name: path.read_text() for path in self.records.glob("*")}

    def rejected(self, code, *arguments, **options):
        before = self.stored()
        self.output.write_text("an earlier run's list")
        said = self.run(*arguments, expect=1, **options).said(code)
        assert (self.stored(), self.output.exists()) == (before, False)
        return said

    def foreign_record(self):
        """As qontract-reconcile stores the repo `network`."""
        token = {"path": "secrets/aws/prod", "field": "all", "version": 2, "format": None}
        state = {k: v for k, v in self.fleet.files[STATE].items() if k != "$schema"}
        account = {"name": "prod", "uid": "100000000001", "automationToken": token}
        return {
            "account": account | {"terraformState": state},
            "name": "network",
            "repository": self.url,
            "ref": self.old,
            "projectPath": "infra",
            **dict.fromkeys(("app", "delete", "requireFips", "forceRerunTimestamp", "variables")),
            "tfVersion": "1.5.7",
        }

    def store(self, text):
        self.records.mkdir(parents=True, exist_ok=True)
        (self.records / "network").write_text(text)


@pytest.fixture
def bench(tmp_path):
    with forges.running(repositories.GitLab()) as gitlab:
        yield Bench(tmp_path, gitlab)


@pytest.fixture
def known(bench):
    bench.store(json.dumps(bench.foreign_record()))
    return bench


def test_the_work_list_and_the_record_have_the_executors_formats(bench):
    expected = f"""\
---
dry_run: true
repos:
- aws_creds:
    field: all
    path: secrets/aws/prod
    q_format: null
    version: 2
  bucket: prod-state
  bucket_path: tf-repo
  delete: false
  name: network
  project_path: infra
  ref: {bench.old}
  region: us-east-1
  repository: {bench.url}
  require_fips: false
  tf_version: 1.5.7
  variables: null
"""
    dry = bench.run("--dry-run", to_file=False)
    assert (dry.out, bench.stored()) == (expected, {})
    assert "create_repo network" in dry.err
    bench.run()
    assert bench.output.read_text() == expected.replace("dry_run: true", "dry_run: false")
    assert json.loads(bench.stored()["network"]) == bench.foreign_record()
    assert bench.run(to_file=False).out == ""


def test_added_repos_come_first_and_a_state_without_our_key_is_left_to_the_token(known):
    known.fleet.account("lab")
    inputs = {"path": "secrets/in", "field": "all", "format": "base64"}
    known.add("zone", account=ref("/aws/lab.yml"), variables={"inputs": inputs}, requireFips=True)
    known.add("network", projectPath="moved")
    changes = known.run().json["changes"]
    assert [(c["action"], c["fields"]) for c in changes] == [
        ("create_repo", []),
        ("update_repo", ["projectPath"]),
    ]
    zone, _ = yaml.safe_load(known.output.read_text())["repos"]
    assert [zone[k] for k in ("bucket", "region", "bucket_path", "require_fips")] == [
        *(None, None, None, True)
    ]
    assert zone["variables"] == {
        "inputs": {"path": "secrets/in", "field": "all", "q_format": "base64", "version": None},
        "outputs": None,
    }


def test_an_old_list_does_not_survive_a_run_without_changes(known):
    known.output.write_text("repos: [{name: network}]")
    known.run()
    assert not known.output.exists()


def test_a_record_may_have_more_or_fewer_optional_fields(bench):
    record = {key: value for key, value in bench.foreign_record().items() if value is not None}
    bench.store(json.dumps(record | {"addedLater": 1, "requireFips": False}))
    assert bench.listed() == []
    bench.add("network", forceRerunTimestamp="2026-03-01T12:00:00Z")
    assert bench.listed() == [("network", False)]


@pytest.mark.parametrize("text", ["", "not json", "[]", '{"name": "network"}'])
def test_a_record_that_cannot_be_read_fails_the_run(bench, text):
    bench.store(text)
    assert "state/terraform-repo/network" in bench.rejected("state_damaged")


def test_nothing_is_stored_unless_the_work_was_handed_over(bench):
    assert bench.run("-o", bench.folder / "none/work.yaml", expect=1).codes == {"unwritable_file"}
    script = f"import sys; assert 'network' in open({str(bench.output)!r}).read(); sys.exit(%d)"
    failing, working = (shlex.join([sys.executable, "-c", script % code]) for code in (7, 0))
    assert "exited with 7" in bench.run("--executor", failing, expect=1).said("executor_failed")
    assert bench.stored() == {}
    assert bench.listed("--executor", working) == [("network", False)]
    assert bench.listed("--executor", failing) == []


def test_a_repo_is_destroyed_once_and_its_record_goes_with_its_file(known):
    known.add("network", delete=True)
    assert known.listed() == [("network", True)]
    assert known.listed() == []
    del known.fleet.files["/repos/network.yml"]
    assert (known.listed("--dry-run"), list(known.stored())) == ([], ["network"])
    assert (known.listed(), known.stored()) == ([], {})


def test_a_removed_or_renamed_file_rejects_the_run(known):
    known.fleet["network"]["name"] = "backbone"
    assert "repo network" in known.rejected("repo_removed")


@pytest.mark.parametrize(
    "edit",
    [
        lambda fleet: fleet["prod"].update(uid="200000000002"),
        lambda fleet: fleet["prod"].update(name="staging"),
        lambda fleet: fleet.files[STATE].update(bucket="elsewhere"),
        lambda fleet: fleet.files[STATE]["integrations"][0].update(key="elsewhere"),
        lambda fleet: fleet.files[STATE]["integrations"].pop(0),
    ],
)
def test_another_account_or_state_location_rejects_the_run(known, edit):
    before = known.fleet.copy()
    edit(known.fleet)
    assert "repo network changes from" in known.rejected("account_changed")
    known.fleet = before
    assert known.listed() == []


def test_a_new_token_version_or_another_integrations_key_blocks_nothing(known):
    known.fleet["prod"]["automationToken"]["version"] = 3
    known.fleet.files[STATE]["integrations"][1]["key"] = "moved"
    assert known.listed() == []
    known.add("network", ref=known.new)
    known.run()
    assert yaml.safe_load(known.output.read_text())["repos"][0]["aws_creds"]["version"] == 3


def test_an_unknown_commit_or_project_is_named(known):
    missing = "f" * 40
    known.gitlab.branches["e" * 40] = known.new
    known.add("network", ref=missing, delete=True)
    known.add("lookalike", ref="e" * 40)
    known.add("lost", repository=f"{known.gitlab.url}/sre/lost.git")
    said = known.rejected("ref_not_found")
    for words in (f"repo network at {missing}", "repo lookalike at", f"repo lost at {known.old}"):
        assert words in said
    assert len(known.listed("--no-validate-git")) == 3


@pytest.mark.parametrize(
    "fields",
    [
        {"ref": "main"},
        {"tfVersion": "1.9"},
        {"name": "../up"},
        {"projectPath": "../../etc"},
        {"forceRerunTimestamp": "now"},
        {"repository": "--upload-pack=x/y"},
        {"delet": True},
        {"name": "network"},
    ],
    ids=str,
)
def test_a_faulty_file_rejects_the_run_at_its_line(known, fields):
    known.add("second")
    known.fleet.files["/repos/second.yml"] |= fields
    [error] = known.run(expect=1).json["errors"]
    line = (known.folder / error["file"]).read_text().splitlines()[error["line"] - 1]
    assert (error["file"], line.partition(":")[0]) == ("data/repos/second.yml", *fields)
    assert list(known.stored()) == ["network"]
    assert moorings("validate", "-i", known.folder, "--format=json", expect=1).codes == {
        error["code"]
    }


def test_a_server_that_the_inventory_names_gets_only_its_own_token_if_allowed(bench):
    with forges.running(repositories.GitLab()) as other:
        other.token = "the-token-of-the-other"
        bench.add("network", repository=f"{other.url}/sre/inventory", ref=other.commit({}))
        bench.rejected("no_forge_token")
        token = {"path": "secrets/gitlab", "field": "token"}
        instance = {"$schema": "/dependencies/gitlab-instance-1.yml", "url": other.url}
        bench.fleet.files["/gitlab.yml"] = instance | {"token": token}
        bench.fleet.files["/settings.yml"] = {"$schema": SETTINGS, "vault": False}
        config = bench.folder / "secrets.toml"
        config.write_text(f'[secrets.gitlab]\ntoken = "{other.token}"\n')
        guarded = {"MOORINGS_ALLOWED_HOSTS": bench.gitlab.url}
        bench.rejected("not_allowed", "--config", config, env=guarded)
        assert "as `url`" in bench.rejected("not_allowed", "--config", config)
        assert other.requests == []
        config.write_text(f'{config.read_text()}url = "{other.url}"\n')
        assert bench.listed("--config", config) == [("network", False)]


def test_read_only_credentials_allow_a_dry_run_only(bench):
    read_only = {"MOORINGS_READ_ONLY_ROLES": '{"*": "viewer"}'}
    assert bench.listed("--dry-run", env=read_only) == [("network", False)]
    bench.run(env=read_only, expect=2)
    assert bench.stored() == {}


@pytest.mark.parametrize("kind", [forges.GitLab, forges.GitHub])
def test_one_comment_follows_the_changed_refs_and_goes_when_they_do(known, kind, monkeypatch):
    repositories.skip_pauses(monkeypatch)
    with forges.running(kind()) as forge:
        known.env = forge.env | {"MOORINGS_STATE_URL": known.env["MOORINGS_STATE_URL"]}
        arguments = ("--dry-run", "--comment", "--no-validate-git")
        strangers = forge.add("someone", "tf-repo diffs:\n- mine")
        forge.add(forge.robot, "tf-repo diffs:\n- from qontract-reconcile")
        for new in ("1" * 40, known.new):
            known.add("network", ref=new, repository="https://gitlab.example.com/new/home")
            known.run(*arguments)
            [comment] = forge.ours()
            link = f"{known.url}/compare/{known.old}...{new}"
            assert comment["body"].splitlines()[1:] == ["tf-repo diffs:", f"- {link}"]
        known.store(json.dumps(known.foreign_record() | {"repository": "@all\n/close"}))
        known.run(*arguments)
        assert forge.ours()[0]["body"].splitlines()[2].startswith("- `@all /close/compare/")
        known.add("network")
        known.run(*arguments)
        assert forge.comments == [strangers]


def test_a_list_that_nothing_has_run_is_listed_again(bench):
    for _ in range(2):
        assert "--record" in bench.run(record=False).said("not_stored")
        assert ("network" in bench.output.read_text(), bench.stored()) == (True, {})
    bench.run("--dry-run", "--record", expect=2)
    bench.run("--record", record=False)
    assert (list(bench.stored()), bench.listed(record=False)) == (["network"], [])


def test_the_toggle_stops_the_run_and_so_does_an_unleash_that_never_answered(bench):
    with unleash() as service:
        bench.env |= service.env | {"MOORINGS_ATTEMPTS": "1"}
        service.is_up = False
        bench.rejected("unleash_failed")
        assert bench.run("--dry-run").warnings == {"unleash_failed"}
        service.is_up, service.toggles = True, {"terraform-repo": False}
        assert (bench.listed(), bench.stored()) == ([], {})
        assert bench.listed(env={"MOORINGS_OWNS": "terraform-repos"}) == [("network", False)]


NETWORK = "state/terraform-repo/network"


@pytest.fixture
def shared(bench):
    """The inventory names the bucket `shared`, and `state_url` is a folder."""
    objects, signers = {}, set()

    @Request.application
    def s3(request):
        signers.add(request.headers["Authorization"].split("Credential=")[1].split("/")[0])
        bucket, _, key = request.path[1:].partition("/")
        if bucket not in ("shared", "empty"):
            return Response("<Error><Code>NoSuchBucket</Code></Error>", 404)
        held = objects if bucket == "shared" else {}
        if not key:
            keys = "".join(f"<Contents><Key>{name}</Key></Contents>" for name in held)
            return Response(f"<ListBucketResult>{keys}</ListBucketResult>")
        if request.method == "PUT":
            held[key] = request.get_data()
        elif key not in held:
            return Response("<Error><Code>NoSuchKey</Code></Error>", 404)
        elif request.method == "DELETE":
            del held[key]
        return Response(held[key] if request.method == "GET" else "")

    state = {"provider": "s3", "bucket": "shared", "region": "us-east-1"}
    state["credentials"] = {"path": "secrets/state", "field": "all"}
    bench.fleet.files["/settings.yml"] = {"$schema": SETTINGS, "vault": False, "state": state}
    config = bench.folder / "secrets.toml"
    config.write_text('[secrets.state]\naws_access_key_id = "KEY"\naws_secret_access_key = "x"\n')
    bench.objects, bench.signers, bench.state = objects, signers, state
    with serving(s3) as url:
        bench.env |= {"AWS_ENDPOINT_URL": url, "MOORINGS_CONFIG": str(config)}
        bench.env |= {"AWS_ACCESS_KEY_ID": "CHAIN", "AWS_SECRET_ACCESS_KEY": "x"}
        yield bench


@pytest.mark.parametrize("has_state_url", [False, True])
def test_the_inventorys_bucket_holds_the_records_and_must_exist(shared, has_state_url):
    shared.objects[NETWORK] = json.dumps(shared.foreign_record())
    shared.env |= {} if has_state_url else {"MOORINGS_STATE_URL": ""}
    shared.state["bucket"] = "mistyped"
    assert "NoSuchBucket" in shared.rejected("aws_failed")
    shared.state["bucket"] = "shared"
    shared.rejected("no_state", env={"APP_INTERFACE_STATE_BUCKET": "another"})
    shared.rejected("not_allowed", env={"MOORINGS_ALLOWED_HOSTS": "none"})
    assert shared.listed() == []
    shared.fleet["network"]["name"] = "backbone"
    shared.rejected("repo_removed")
    shared.add("network", delete=True)
    assert shared.listed() == [("network", True)]
    del shared.fleet.files["/repos/network.yml"]
    assert shared.listed() == []
    assert (shared.objects, shared.stored(), shared.signers) == ({}, {}, {"KEY"})


def test_a_read_only_run_reads_the_bucket_with_the_standard_chain(shared):
    shared.objects[NETWORK] = json.dumps(shared.foreign_record())
    assert shared.listed("--dry-run", env={"MOORINGS_READ_ONLY_ROLES": '{"*": "viewer"}'}) == []
    assert shared.signers == {"CHAIN"}


def test_a_state_url_that_names_the_bucket_is_the_same_place(shared):
    shared.env["MOORINGS_STATE_URL"] = "s3://shared/?region=us-east-1"
    assert (shared.listed(), shared.listed()) == ([("network", False)], [])
    assert list(shared.objects) == [NETWORK]


@pytest.mark.parametrize(
    ("is_in_bucket", "winner", "listed"),
    [(False, "bucket", []), (True, "state-url", []), (True, "bucket", [("network", False)])],
)
def test_records_at_state_url_stop_the_run_until_they_are_merged(
    shared, is_in_bucket, winner, listed
):
    stale = json.dumps(shared.foreign_record())
    shared.objects |= {NETWORK: stale} if is_in_bucket else {}
    shared.add("network", ref=shared.new)
    shared.store(json.dumps(shared.foreign_record() | {"ref": shared.new}))
    before, at_url = dict(shared.objects), shared.stored()
    assert f"--merge-records {winner}" in shared.rejected("records_split")
    assert shared.listed("--dry-run", "--merge-records", winner) == listed
    assert shared.objects == before

    assert shared.listed("--merge-records", winner, record=False) == listed
    assert json.loads(shared.objects[NETWORK])["ref"] == (shared.old if listed else shared.new)
    replaced = [path.read_text() for path in shared.folder.glob("records/*/replaced/*/network")]
    assert (replaced, shared.stored()) == ([stale] if winner == "state-url" else [], at_url)
    assert shared.listed() == listed
    shared.add("network", delete=True)
    assert (shared.listed(), shared.listed()) == ([("network", True)], [])

    # As a job with an older release would.
    shared.store(json.dumps(shared.foreign_record() | {"projectPath": "later"}))
    shared.rejected("records_split")


def test_records_that_were_in_a_bucket_are_not_looked_for_elsewhere(shared):
    shared.run()
    shared.state["bucket"] = "empty"
    assert "s3://shared" in shared.rejected("records_moved")
    del shared.fleet.files["/settings.yml"]["state"]
    assert "terraform-repos/home.json" in shared.rejected("records_moved")
    shared.store(shared.objects[NETWORK].decode())
    (shared.folder / "records/terraform-repos/home.json").unlink()
    assert shared.listed() == []


def test_a_retried_job_hands_the_executor_no_old_ref(bench):
    repository, commits = Repository(bench.folder), []
    for ref_now in (bench.new, bench.old):
        bench.add("network", ref=ref_now)
        bench.fleet.write_inventory(bench.folder)
        repository.git("add", "data")
        repository.git("commit", "--message", "Edit")
        commits.append(repository.git("rev-parse", "HEAD"))
        assert bench.listed() == [("network", False)]
    rolled_back = bench.stored()

    repository.git("checkout", commits[0])
    bench.add("network", ref=bench.new)
    assert "--allow-older-commit" in bench.run(expect=3).said("refused")
    assert (bench.stored(), bench.output.exists()) == (rolled_back, False)
    assert bench.listed("--dry-run") == bench.listed("--allow-older-commit") == [("network", False)]
    assert bench.listed() == []
