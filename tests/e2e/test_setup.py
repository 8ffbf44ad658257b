"""docs/setup.md, followed from an inventory to a first comment."""

import json
import re
import shutil

import pytest

from moorings.sandbox.programs import Program
from tests.support.commands import moorings
from tests.support.fleet import account_file, pair
from tests.support.forges import GitHub, GitLab, running
from tests.support.git import Repository
from tests.support.jobs import github_job, gitlab_job, issuing
from tests.support.namespaces import every_kind
from tests.support.page import Shell, sections_of
from tests.support.rig import open_rig

AWS_CLI = Program("awscli", "2.36.47", "bin/aws", is_standalone=False)
PAGE = sections_of("setup.md")
IMAGE, WRITE, ACCESS, CONNECT = (PAGE[name] for name in PAGE if name[0].isdigit())
ACCOUNTS = {"netops": "netops", "alder": "alder-aws", "birch": "birch-aws"}
"""By the page's name for its profile."""
SETTINGS = 'backend = "account-bucket"\nvault_output_path = "outputs/moorings"\n'
KEYS = "secrets/data/aws-read-only/netops"
# The programs, the emulator's address, and what keeps every other address out of reach.
KEPT = (
    *("PATH", "HOME", "PYTHONPATH", "TMPDIR", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"),
    *("AWS_CONFIG_FILE", "VAULT_CONFIG_PATH", "CHECKPOINT_DISABLE", "PULUMI_HOME"),
    "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION",
)
ON_GITLAB = {"project_path": "sre/inventory", "ref_type": "branch"}
FOR_REQUEST = ON_GITLAB | {"pipeline_source": "merge_request_event", "ref": "peer"}


def granted_by_init(fleet, folder):
    """The emulator takes its policies at the start, so these are written beforehand."""
    fleet.write_inventory(folder)
    (folder / "moorings.toml").write_text(SETTINGS)
    options = ("--image=any", "--vault=https://v.invalid", "--project=https://g.invalid/a/b")
    moorings("init", folder, "--ci=gitlab", *options)
    return {
        (account, kind): json.loads(path.read_text())
        for account in fleet.world["accounts"]
        for kind in ("user", "role")
        for path in folder.glob(f".moorings/ci/aws/{fleet.uid(account)}/{kind}-*-preview.json")
    }


class Team:
    """An administrator's shell in a clone of the inventory, and the forge's repositories."""

    def __init__(self, rig, issuer, folder, policies):
        self.rig, self.issuer, self.folder, self.policies = rig, issuer, folder, policies
        self.bare = {k: v for k, v in rig.env.items() if k in KEPT or k.lower().endswith("_proxy")}
        self.clone = shutil.copytree(rig.sandbox.inventory, folder / "inventory")
        (self.clone / "moorings.toml").write_text(SETTINGS)
        self.repository = repository = Repository(self.clone)
        repository.commit()
        for name in ("inventory", "inventory-ci"):
            repository.git("init", "--bare", "--initial-branch=main", f"../forge/{name}.git")
        repository.git("remote", "add", "origin", f"{issuer.url}/sre/inventory.git")
        repository.git("remote", "set-url", "--push", "origin", f"{folder}/forge/inventory.git")
        repository.git("push", "--set-upstream", "origin", "main")
        (folder / "gitconfig").write_text(
            "[user]\nname = Admin\nemail = admin@example.invalid\n"
            f'[url "{folder}/forge/"]\ninsteadOf = git@gitlab.example.com:sre/\n'
        )
        (folder / "credentials").write_text("".join(map(self._profile, ACCOUNTS)))
        own = {"GIT_CONFIG_GLOBAL": "gitconfig", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}
        env = self.bare | {name: str(folder / file) for name, file in own.items()}
        env |= {name: rig.env[name] for name in ("VAULT_ADDR", "VAULT_TOKEN")}
        (folder / "bin").mkdir()
        (folder / "bin/aws").symlink_to(AWS_CLI.path())
        env["PATH"] = f"{folder / 'bin'}:{env['PATH']}"
        self.shell = Shell(env, self.clone, folder / "variables")

    def _profile(self, name):
        iam = self.rig.cloud.client("iam", ACCOUNTS[name])
        iam.create_user(UserName="admin")
        key = iam.create_access_key(UserName="admin")["AccessKey"]
        return (
            f"[{name}]\naws_access_key_id = {key['AccessKeyId']}\n"
            f"aws_secret_access_key = {key['SecretAccessKey']}\n"
        )

    def run(self, job, variables, branch="peer", expect=0):
        """Runs a job's lines in a fresh clone, with no credential but its own."""
        checkout = self.folder / "checkout"
        shutil.rmtree(checkout, ignore_errors=True)
        self.repository.git("clone", "--branch", branch, "../forge/inventory.git", str(checkout))
        self.repository.git("-C", str(checkout), "switch", "--detach")
        shell = Shell(self.bare | variables | job.variables, checkout, self.folder / "job")
        return shell.run("\n".join(job.lines), expect=expect)

    def id_tokens(self, job, claims):
        return {name: self.issuer.token(aud, claims) for name, aud in job.audiences.items()}

    def logs_in(self, role, token):
        reply = self.rig.vault.post("auth/moorings/login", json={"role": role, "jwt": token})
        return reply.is_success and reply.json()["auth"]["client_token"]

    def can_read(self, token, path):
        return self.rig.vault.get(path, headers={"X-Vault-Token": token}).is_success


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """After steps 2 to 4 for GitLab, with a branch that renames a connection."""
    folder, fleet = tmp_path_factory.mktemp("setup"), pair()
    fleet.world["accounts"]["netops"]["buckets"] = {"netops-state": "us-east-1"}
    policies = granted_by_init(fleet, folder / "before")
    for (account, kind), policy in policies.items():
        principals = fleet.world["accounts"][account].setdefault("principals", {})
        principals[f"{kind}/moorings-preview"] = {"policies": [policy]}
    with open_rig(folder / "case", fleet) as rig, issuing() as issuer:
        team = Team(rig, issuer, folder, policies)
        team.told = team.shell.follow(WRITE).out
        team.checked = team.shell.follow(ACCESS).out
        for commands in re.findall(r"^```sh\n(.*?)^```", CONNECT.text, re.MULTILINE | re.DOTALL):
            team.shell.run(commands)
        team.pipeline = team.repository.git(
            "-C", "../forge/inventory-ci.git", "show", "main:moorings.gitlab-ci.yml"
        )
        team.repository.git("switch", "--create", "peer")
        file = team.clone / "data/clusters/alder.yml"
        file.write_text(file.read_text().replace("name: alder-to-birch", "name: first-link"))
        team.head = team.repository.commit()
        team.repository.git("push", "origin", "peer")
        team.repository.git("switch", "main")
        yield team


def test_the_four_steps_lead_to_a_comment_on_gitlab(team):
    cloud, job = team.rig.cloud, gitlab_job(team.pipeline, "preview")
    [image] = {*re.findall(r"docker (?:build -t|push) (\S+)", IMAGE.block("sh"))}
    assert f"name: {image}\n" in team.pipeline
    for command in ACCESS.block("sh").splitlines():
        assert " ".join(command.split()[:2]) in team.told
    checks = team.checked[team.checked.index("ok   programs") :].splitlines()
    assert {line[:4] for line in checks} == {"ok  "}, team.checked
    assert sum("dry runs of writes to EC2 are denied" in line for line in checks) == 2

    cloud.forget_calls()
    with running(GitLab()) as gitlab:
        variables = gitlab.env | team.id_tokens(job, FOR_REQUEST) | {"CI_PROJECT_ID": "7"}
        variables |= {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "CI_COMMIT_SHA": team.head}
        team.run(job, variables)
        [comment] = gitlab.ours()
    assert "+ first-link:" in comment["body"]
    assert (team.folder / "checkout/plan.json").exists()
    assert (cloud.writes(), cloud.refusals()) == ([], [])


def test_iam_and_vault_hold_what_was_written(team):
    cloud, uid = team.rig.cloud, team.rig.fleet.uid("netops")
    iam = cloud.client("iam", "netops")
    [attached] = iam.list_attached_user_policies(UserName="moorings-preview")["AttachedPolicies"]
    [version] = iam.list_policy_versions(PolicyArn=attached["PolicyArn"])["Versions"]
    found = iam.get_policy_version(PolicyArn=attached["PolicyArn"], VersionId=version["VersionId"])
    assert found["PolicyVersion"]["Document"] == team.policies["netops", "user"]
    for account in ("alder-aws", "birch-aws"):
        iam, name = cloud.client("iam", account), "moorings-preview"
        policy = iam.get_role_policy(RoleName=name, PolicyName=name)["PolicyDocument"]
        [trust] = iam.get_role(RoleName=name)["Role"]["AssumeRolePolicyDocument"]["Statement"]
        assert policy == team.policies[account, "role"]
        assert trust["Condition"]["ArnEquals"] == {
            "aws:PrincipalArn": [f"arn:aws:iam::{uid}:user/{name}"]
        }

    def token(claims):
        return team.issuer.token(team.rig.env["VAULT_ADDR"], claims)

    for_apply = ON_GITLAB | {"pipeline_source": "push", "ref": "main", "ref_protected": "true"}
    reader = team.logs_in("moorings-preview", token(FOR_REQUEST))
    writer = team.logs_in("moorings-apply", token(for_apply | {"environment": "production"}))
    own = "secrets/data/aws/netops"
    assert [team.can_read(reader, KEYS), team.can_read(reader, own)] == [True, False]
    assert team.can_read(writer, own)
    assert not team.logs_in("moorings-apply", token(FOR_REQUEST | {"environment": "production"}))
    assert not team.logs_in("moorings-preview", token(FOR_REQUEST | {"project_path": "a/fork"}))


def test_doctor_and_preview_name_what_is_missing_and_the_script_mends_it(team):
    rig, job = team.rig, gitlab_job(team.pipeline, "doctor")
    env = {"VAULT_TOKEN": None, "MOORINGS_INVENTORY": str(team.clone)} | job.variables
    env |= team.id_tokens(job, FOR_REQUEST)
    alder, birch = (rig.fleet.uid(f"{name}-aws") for name in ("alder", "birch"))
    denied = {"status": 403, "code": "AccessDenied"}
    rig.cloud.inject(
        {"action": "DescribeRouteTables|DescribeVpcEndpoints", "account": alder} | denied,
        {"body": f"{birch}:role/moorings-preview"} | denied,
    )
    lacking = rig.run("doctor", "--format=json", env=env, expect=1)
    rig.cloud.inject()
    assert re.findall(
        r"::(\d+):role/\S+ may not call (\S+)", lacking.said("no_read_only_access")
    ) == [
        (alder, "ec2:DescribeRouteTables"),
        (alder, "ec2:DescribeVpcEndpoints"),
    ]
    assert f"{birch}:role/moorings-preview" in lacking.said("role_refused")
    assert "MOORINGS_READ_ONLY_ROLES" in lacking.said("role_refused")

    # The accounts' own keys and roles, named as if they could only read.
    careless = env | {"VAULT_TOKEN": rig.env["VAULT_TOKEN"], "MOORINGS_VAULT_AUTH": "token"}
    careless["MOORINGS_READ_ONLY_LOGINS"] = '{"*": {"secret": "secrets/aws/{account}"}}'
    careless["MOORINGS_READ_ONLY_ROLES"] = '{"*": "unlimited"}'
    network = rig.cloud.network()
    warned = rig.run("doctor", "--format=json", env=careless).said("preview_can_write")
    for words in ("can read secrets/aws/netops", "can write to outputs/", "call ec2:DeleteTags"):
        assert words in warned
    assert f"may assume arn:aws:iam::{alder}:role/network" in warned
    assert rig.cloud.network() == network

    rig.vault.delete(KEYS).raise_for_status()
    for command in ("doctor", "preview"):
        said = rig.run(command, "--format=json", env=env, expect=1).said("no_read_only_access")
        assert "secrets/aws-read-only/netops" in said
        assert ("MOORINGS_READ_ONLY_LOGINS" in said, "forget" in said) == (True, False)
    again = team.shell.run("sh .moorings/ci/aws.sh netops").out
    assert ("a new key" in again, f"{alder}: not set up in this run" in again) == (True, True)
    stored = rig.vault.get(KEYS).json()["data"]["data"]["aws_access_key_id"]
    listed = rig.cloud.client("iam", "netops").list_access_keys(UserName="moorings-preview")
    assert stored in {key["AccessKeyId"] for key in listed["AccessKeyMetadata"]}


def test_doctor_names_each_service_secret_and_host_that_a_grown_inventory_needs(team):
    rig, job = team.rig, gitlab_job(team.pipeline, "doctor")
    shop = every_kind()
    assert shop.uid("shop") == rig.fleet.uid("netops")
    env = job.variables | team.id_tokens(job, FOR_REQUEST)
    env |= {
        "MOORINGS_INVENTORY": str(shop.write_inventory(team.folder / "grown")),
        "MOORINGS_READ_ONLY_LOGINS": '{"*": {"secret": "secrets/aws-read-only/netops"}}',
        "MOORINGS_SECRETS_PROVIDER": "hashivault://moorings",
    }
    result = rig.run("doctor", "--format=json", env=env, expect=1)
    lacking = result.said("no_read_only_access")
    assert {*re.findall(r"may not call ([\w-]+):", lacking)} == {
        *("dynamodb", "ecr", "elasticache", "iam", "kms", "logs", "rds", "secretsmanager"),
        *("sns", "sqs"),
    }
    assert "may not use transit/decrypt/moorings" in lacking
    copied = shop.listed("payment")["secret"]["path"]
    assert f"the secret {copied}, which allowed_vault_paths" in result.said("not_allowed")
    assert "MOORINGS_ALLOWED_HOSTS lacks s3://shop-state" in result.said("not_allowed")

    # With keys that may do anything, each trial is a call that the service accepts.
    env |= {"MOORINGS_VAULT_AUTH": "token", "MOORINGS_ALLOWED_VAULT_PATHS": None}
    env["MOORINGS_READ_ONLY_LOGINS"] = '{"*": {"secret": "secrets/aws/netops"}}'
    result = rig.run("doctor", "--format=json", env=env, expect=1)
    [rights] = (check for check in result.json["checks"] if check["subject"].startswith("rights"))
    assert "may make the 10 reads tried" in rights["finding"]
    assert f"Vault has no secret {copied}" in result.said("secret_not_found")


def test_the_scripts_leave_alone_what_is_anothers(team):
    folder = shutil.copytree(team.clone, team.folder / "second")
    shell = Shell(team.shell.env, folder, team.folder / "second-variables")
    roles = team.rig.vault.get("auth/moorings/role/moorings-apply").json()["data"]
    moorings("init", folder, "--ci=gitlab", f"--project={team.issuer.url}/sre/second")
    for script in ("vault.sh", "aws.sh alder"):
        assert "another --prefix" in shell.run(f"sh .moorings/ci/{script}", expect=1).err
    assert team.rig.vault.get("auth/moorings/role/moorings-apply").json()["data"] == roles

    (folder / "moorings.toml").write_text(f"{SETTINGS}vault_kv_versions = {{secrets = 1}}\n")
    moorings("init", folder, "--ci=gitlab", "--prefix=second")
    assert "secrets is KV version 2" in shell.run("sh .moorings/ci/vault.sh", expect=1).err


def test_the_same_steps_lead_to_a_comment_on_github(team):
    team.shell.run(WRITE.block("sh").replace("gitlab", "github"))
    team.shell.run(ACCESS.block("sh").splitlines()[0])
    team.shell.run(re.search(r"```sh\n(.*?)```", CONNECT.text, re.DOTALL)[1])
    workflow = team.repository.git("show", "main:.github/workflows/preview.yml")
    ours = "sre/inventory/.github/workflows/preview.yml@refs/heads/main"
    claims = {"repository": "sre/inventory", "event_name": "pull_request_target"}
    base = {"ref": "main", "sha": team.repository.git("rev-parse", "main")}
    event = team.folder / "event.json"
    event.write_text(
        json.dumps({"pull_request": {"number": 12, "head": {"sha": team.head}, "base": base}})
    )
    with running(GitHub()) as github:
        job = github_job(workflow, "moorings preview", {"github.token": github.token})
        variables = github.env | team.issuer.github_env | {"GITHUB_TOKEN": ""}
        variables |= {"GITHUB_EVENT_PATH": str(event), "GITHUB_BASE_REF": "main"}
        team.issuer.github_claims = claims | {"workflow_ref": ours}
        team.run(job, variables)
        [comment] = github.ours()
    assert "+ first-link:" in comment["body"]
    assert team.issuer.audiences == [team.rig.env["VAULT_ADDR"]]

    def logs_in(role, **other):
        token = team.issuer.token(
            team.rig.env["VAULT_ADDR"], team.issuer.github_claims | other, "/_services/token"
        )
        return bool(team.logs_in(role, token))

    assert logs_in("moorings-preview")
    assert not logs_in("moorings-preview", workflow_ref=ours.replace("heads/main", "pull/12/merge"))
    assert not logs_in("moorings-apply", ref="refs/heads/main", environment="production")

    # Back to GitLab, for the other tests.
    team.shell.run(f"{WRITE.block('sh')}\n{ACCESS.block('sh').splitlines()[0]}")


def test_without_stored_keys_a_job_enters_aws_with_its_id_token(team):
    rig, fleet = team.rig, team.rig.fleet.copy()
    del fleet.files[account_file("netops")]["automationToken"]
    folder = fleet.write_inventory(team.folder / "keyless", rig.cloud.ids)
    shell = Shell(team.shell.env, folder, team.folder / "keyless-variables")
    options = "--project https://gitlab.example.com/sre/keyless --backend s3://netops-state/own"
    told = shell.run(f"{WRITE.block('sh').strip()} {options} --prefix keyless").out
    assert "vault.sh" not in told
    shell.run("sh .moorings/ci/aws.sh netops")

    iam = rig.cloud.client("iam", "netops")
    [provider] = iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    role = iam.get_role(RoleName="keyless-job-preview")["Role"]
    [trust] = role["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Federated": provider["Arn"]}

    job = gitlab_job((folder / ".moorings/ci/moorings.gitlab-ci.yml").read_text(), "preview")
    env = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "VAULT_ADDR"))
    env |= dict.fromkeys(("MOORINGS_VAULT_OUTPUT_PATH", "PULUMI_CONFIG_PASSPHRASE"))
    env |= job.variables | {"MOORINGS_INVENTORY": str(folder)}
    rig.cloud.forget_calls()
    checks = rig.run("doctor", env=env | team.id_tokens(job, FOR_REQUEST)).out
    assert "ok   backend: s3://netops-state/own has 0 stacks" in checks
    assert checks.count(":role/keyless-preview may make the 8 reads") == 2
    assert rig.cloud.calls()[0]["action"] == "AssumeRoleWithWebIdentity"
    assert rig.run("stacks", "--format=json", env=env, expect=1).codes == {"no_id_token"}
