"""`moorings init --ci`: what it derives, what it refuses, and whose files it keeps."""

import json
import re
import shlex
import subprocess
from fnmatch import fnmatchcase

import pytest
import yaml

from moorings.clients.allowed import require_allowed_secret
from moorings.integrations.aws_resources.kinds import TYPES, rosa_live
from moorings.operations.access.actions import REVEALING, SETTINGS_OF_SERVICES, service_of
from moorings.problems import Failure
from moorings.settings import load_settings
from tests.support import rosa
from tests.support.cloud import POLICIES
from tests.support.cloudflare import Estate
from tests.support.commands import moorings
from tests.support.examples import EXAMPLES, example_files
from tests.support.fleet import SETTINGS, Fleet, account_file, pair
from tests.support.flows import flow, promise
from tests.support.git import Repository
from tests.support.jobs import github_job, gitlab_job
from tests.support.namespaces import Shop
from tests.support.servers_in_a_vpc import Yard

pytestmark = pytest.mark.slow

USUAL = {
    "image": "registry.example.com/moorings:1",
    "vault": "https://vault.example.com",
    "project": "https://gitlab.example.com/sre/inventory",
    "backend": "pulumi-cloud",
    "org": "acme",
}
NETOPS, ALDER, BIRCH = "100000000001", "100000000002", "100000000003"


class Folder:
    def __init__(self, path):
        self.path, self.ci = path, path / ".moorings/ci"

    def init(self, fleet=None, forge="gitlab", expect=0, env=None, **options):
        if fleet:
            fleet.write_inventory(self.path)
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in (USUAL | options).items() if v]
        arguments = ("init", self.path, "--ci", forge, "--format=json", *flags)
        return moorings(*arguments, expect=expect, env=env)

    def refresh(self, fleet=None):
        return self.init(fleet, **dict.fromkeys(USUAL))

    def job(self, name):
        return gitlab_job((self.ci / "moorings.gitlab-ci.yml").read_text(), name)

    def statements(self, account, name):
        return json.loads((self.ci / f"aws/{account}/{name}.json").read_text())["Statement"]

    def allowed(self, account, name):
        """The resources of each action."""
        return {a: s["Resource"] for s in self.statements(account, name) for a in s["Action"]}

    def policy(self, job):
        text = (self.ci / f"vault-{job}.hcl").read_text()
        rules = re.findall(r'^path (".*") \{\n  capabilities = (.*)\n\}', text, re.MULTILINE)
        assert len(rules) == text.count("capabilities")
        return {json.loads(path): json.loads(rights) for path, rights in rules}

    def everything(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "inventory")


def settings_of(job, monkeypatch, folder):
    """As a merge request's job loads them."""
    for name, value in (job.variables | {"CHANGE_ID": "12"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(folder)
    return load_settings()


def test_the_examples_are_what_init_writes():
    shipped = {
        path.relative_to(EXAMPLES).as_posix(): path.read_text()
        for name in ("gitlab", "github", "policies")
        for path in (EXAMPLES / name).iterdir()
    }
    assert shipped == example_files(), "run `python -m tests.support.examples`"


@pytest.mark.parametrize("forge", ["gitlab", "github"])
def test_the_pipelines_hold_only_one_line_commands(forge):
    files = [yaml.safe_load(path.read_text()) for path in (EXAMPLES / forge).glob("*.yml")]
    jobs = [job for file in files for job in file.get("jobs", file).values()]
    jobs = [job for job in jobs if isinstance(job, dict)]
    lines = [line for job in jobs for line in job.get("script", ())]
    lines += [step["run"] for job in jobs for step in job.get("steps", ()) if "run" in step]
    assert 'moorings apply --yes --accept "$ACCEPT" --comment' in lines
    assert [line for line in lines if not re.fullmatch(r'moorings [\w ."$-]+', line)] == []


def test_each_identity_gets_only_the_actions_of_its_features(folder):
    fleet = pair().account("idle")
    folder.init(fleet)
    optional = {
        "ec2:DescribeSubnets",
        "ec2:DescribeNetworkAcls",
        "ec2:ModifyVpcPeeringConnectionOptions",
    }

    def extras():
        names = ("role-moorings-preview", "for-existing-role-network")
        return [optional & {*folder.allowed(uid, name)} for uid in (ALDER, BIRCH) for name in names]

    assert extras() == [set()] * 4
    assert {path.name for path in (folder.ci / "aws").iterdir()} == {NETOPS, ALDER, BIRCH}
    assert folder.allowed(NETOPS, "user-moorings-preview") == {
        "sts:AssumeRole": [f"arn:aws:iam::{uid}:role/moorings-preview" for uid in (ALDER, BIRCH)]
    }
    entry = fleet.entry("alder-to-birch")
    entry["requester"] = {"routes": [{"tables": {"subnetTags": {"role": "db"}}}]}
    entry["accepter"] = {"dnsResolution": True}
    folder.refresh(fleet)
    subnets, dns = {"ec2:DescribeSubnets"}, {"ec2:ModifyVpcPeeringConnectionOptions"}
    assert extras() == [subnets, subnets, set(), dns]

    promise(fleet.vpc("far", "idle", "10.9.0.0/16"), flow("alder", "far", "denied"))
    folder.refresh(fleet)
    assert all("ec2:DescribeNetworkAcls" in each for each in extras())
    only_read = folder.allowed(fleet.uid("idle"), "for-existing-keys-idle")
    assert all(re.match("ec2:(Describe|Get)", action) for action in only_read)
    assert folder.job("drift").lines[-1] == "moorings check"


def test_resources_add_their_services_secrets_and_clusters(folder):
    shop = Shop()
    shop.add("secrets-manager", "api-key", secret={"path": "teams/shop/api", "field": "all"})
    template = {"extra": "{{ vault('teams/shop/extra', 'key') }}"}
    shop.add("ecr", "images", output_format={"provider": "generic-secret", "data": template})
    folder.init(shop, secrets_provider="hashivault://state", vault_output_path="outputs/net")
    uid = shop.uid("shop")
    reads = folder.allowed(uid, "user-moorings-preview")
    assert {action.partition(":")[0] for action in reads} == {
        *("ecr", "iam", "secretsmanager", "kms", "cloudtrail")
    }
    assert all(re.search(":(Describe|Get|List|Lookup)", action) for action in reads)
    assert reads["secretsmanager:GetSecretValue"] == [
        f"arn:aws:secretsmanager:*:{uid}:secret:api-key-??????"
    ]
    assert "rds:*" not in folder.allowed(uid, "for-existing-keys-shop")

    [token] = {path for path in folder.policy("apply") if "cluster" in path}
    assert folder.policy("preview") == {
        "secrets/data/aws-read-only/shop": ["read"],
        "teams/data/shop/api": ["read"],
        "outputs/data/net/terraform-vpc-peerings/*": ["read"],
        "transit/decrypt/state": ["update"],
        "secrets/data/aws/shop": ["deny"],
        token: ["deny"],
    }
    assert {"teams/data/shop/extra", "transit/encrypt/state"} < folder.policy("apply").keys()


SHOWING_SECRETS = (
    *("apigateway:GET", "autoscaling:DescribeLaunchConfigurations", "cloudfront:GetDistribution"),
    *("cloudfront:ListDistributions", "cognito-idp:DescribeUserPoolClient"),
    *("ec2:DescribeInstanceAttribute", "ec2:DescribeLaunchTemplateVersions"),
    *("ec2:DescribeVpnConnections", "elasticloadbalancing:DescribeRules", "lambda:GetFunction"),
    *("lambda:ListVersionsByFunction", "secretsmanager:GetSecretValue", "wafv2:GetWebACL"),
)


def showing_secrets(patterns):
    return {one for one in SHOWING_SECRETS if any(fnmatchcase(one, p) for p in patterns)}


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: rosa.with_endpoint().add("cloudwatch", "audit"), set()),
        (lambda: Yard().asg(), {"ec2:DescribeLaunchTemplateVersions"}),
        (lambda: Yard().alb(), {"elasticloadbalancing:DescribeRules"}),
        (lambda: Yard().alb(rules=[]), set()),
        (
            rosa.with_authenticator,
            {"apigateway:GET", "cognito-idp:DescribeUserPoolClient", "wafv2:GetWebACL"}
            | {"lambda:GetFunction", "lambda:ListVersionsByFunction"},
        ),
    ],
)
def test_a_read_that_can_show_a_secret_goes_only_where_an_entry_needs_it(folder, make, shown):
    shop = make().account("other").add("ecr", "images", account="other")
    folder.init(shop, secrets_provider="hashivault://state")
    uid = shop.uid("shop")
    reads = folder.allowed(uid, "user-moorings-preview")
    assert showing_secrets(reads) == shown
    assert not showing_secrets(folder.allowed(shop.uid("other"), "user-moorings-preview"))
    if "apigateway:GET" in shown:
        keys = "arn:aws:apigateway:us-east-1::/apikeys"
        assert not [arn for arn in reads["apigateway:GET"] if fnmatchcase(keys, arn)]
        assert reads["lambda:GetFunction"] == [
            f"arn:aws:lambda:*:{uid}:function:ocm-login-cognito-pre-{when}"
            for when in ("signup", "token")
        ]


def test_an_authenticator_alone_gets_what_it_needs_of_ec2_and_s3(folder):
    shop = rosa.with_authenticator()
    folder.init(shop, secrets_provider="hashivault://state")
    reads, writes = (
        folder.allowed(shop.uid("shop"), name)
        for name in ("user-moorings-preview", "for-existing-keys-shop")
    )
    for rights in (reads, writes):
        assert {"ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"} < rights.keys()
        assert rights["s3:GetObject"] == [f"arn:aws:s3:::*/{rosa_live.LOGO}"]
    assert "ec2:CreateVpcEndpointServiceConfiguration" in writes.keys() - reads.keys()
    assert not {"ec2:*", "route53:AssociateVPCWithHostedZone"} & writes.keys()


def test_an_endpoint_may_get_its_private_name(folder):
    shop = rosa.with_endpoint()
    folder.init(shop, secrets_provider="hashivault://state")
    writes = folder.allowed(shop.uid("shop"), "for-existing-keys-shop")
    assert writes.keys() == {"ec2:*", "route53:AssociateVPCWithHostedZone"}


def test_a_preview_decrypts_only_the_logins_of_kafka_and_only_through_secrets_manager(folder):
    yard = Yard().msk()
    folder.init(yard, secrets_provider="hashivault://state")
    uid = yard.uid("shop")
    statements = folder.statements(uid, "user-moorings-preview")
    [decrypting] = (one for one in statements if "kms:Decrypt" in one["Action"])
    like = decrypting["Condition"]["StringLike"]
    [secret] = folder.allowed(uid, "user-moorings-preview")["secretsmanager:GetSecretValue"]
    assert fnmatchcase(secret, like["kms:EncryptionContext:SecretARN"])
    assert not fnmatchcase(
        secret.replace("AmazonMSK_", ""), like["kms:EncryptionContext:SecretARN"]
    )
    assert like["kms:ViaService"] == "secretsmanager.*"


def test_the_example_for_all_accounts_shows_no_secret():
    [statement] = json.loads((POLICIES / "drift-resources.json").read_text())["Statement"]
    assert not showing_secrets(statement["Action"])
    assert {one.type for one in REVEALING} <= TYPES.keys()


def test_every_type_of_resource_has_its_reading_actions():
    assert {service_of(token) for token in TYPES} == SETTINGS_OF_SERVICES.keys()


def test_cloudflare_gets_a_token_of_its_own_and_buckets_open_only_our_prefix(folder):
    estate = Estate()
    estate.zone_file()
    folder.init(estate, backend="account-bucket")
    variables = folder.job("preview").variables
    assert json.loads(variables["MOORINGS_READ_ONLY_LOGINS"])["cloudflare:*"] == {
        "secret": "secrets/cloudflare-read-only/{account}"
    }
    assert "s3://netops-state" in variables["MOORINGS_ALLOWED_HOSTS"].split(",")
    assert folder.policy("preview")["secrets/data/cloudflare/acme"] == ["deny"]
    assert folder.allowed(estate.uid("netops"), "user-moorings-preview") == {
        "s3:ListBucket": ["arn:aws:s3:::netops-state"],
        "s3:GetObject": ["arn:aws:s3:::netops-state/moorings/*"],
    }


@pytest.mark.parametrize(
    ("forge", "may_apply", "may_not"),
    [
        (
            "gitlab",
            ["project_path:sre/inventory:ref_type:branch:ref:main"],
            ["project_path:sre/inventory:ref_type:branch:ref:peer"],
        ),
        (
            "github",
            [
                f"repo:{name}:environment:production"
                for name in ("sre/inventory", "sre@1/inventory@2")
            ],
            ["repo:sre/inventory:pull_request", "repo:sre/inventory:ref:refs/heads/main"],
        ),
    ],
)
def test_only_the_apply_may_assume_the_role_that_writes_the_state(
    folder, forge, may_apply, may_not
):
    fleet = pair().account("shop").vpc("db", "shop", "10.9.0.0/16").link("alder", "db")
    shared = {
        "backend": "s3://state/net",
        "secrets_provider": "awskms://alias/net?region=eu-west-1",
    }
    assert "--job-account" in folder.init(fleet, forge, expect=2, **shared).said("usage")
    folder.init(fleet, forge, job_account="netops", **shared)

    def admitted(job, subjects):
        [trust] = folder.statements(NETOPS, f"role-moorings-job-{job}-trust")
        [patterns] = trust["Condition"]["StringLike"].values()
        return [any(fnmatchcase(subject, each) for each in patterns) for subject in subjects]

    assert (all(admitted("apply", may_apply)), any(admitted("apply", may_not))) == (True, False)
    assert all(admitted("preview", may_not))
    assert not any(admitted("preview", [each.replace("sre", "srex") for each in may_not]))
    assert {*folder.allowed(NETOPS, "role-moorings-job-preview")} == {
        "s3:ListBucket",
        "s3:GetObject",
    }
    assert {"s3:PutObject", "kms:Encrypt"} < {*folder.allowed(NETOPS, "role-moorings-job-apply")}


def test_the_first_inventory_gets_a_pipeline_that_accepts_its_settings_file(tmp_path, monkeypatch):
    Repository(tmp_path)
    folder = Folder(tmp_path / "my network")
    moorings("init", folder.path)
    with (folder.path / "moorings.toml").open("a") as settings:
        settings.write(
            'strict = true\nonly = ["vpc-peerings"]\n[aws_accounts.netops]\nprofile = "a"\n'
        )
    assert "would lose" in folder.init(backend=None, expect=2).said("usage")
    assert folder.init(forge="github", vault=None).warnings == {
        "invalid_inventory",
        "other_backend",
    }
    assert not (folder.ci / "vault.sh").exists()
    context = {"secrets.PULUMI_READ_TOKEN": "read", "github.token": "any"}
    workflow = (tmp_path / ".github/workflows/preview.yml").read_text()
    loaded = settings_of(github_job(workflow, "moorings preview", context), monkeypatch, tmp_path)
    assert (loaded.strict, loaded.only, loaded.backend) == (True, ("vpc-peerings",), "pulumi-cloud")
    assert (loaded.file.parent.name, loaded.is_read_only) == ("my network", True)
    assert loaded.aws_accounts["netops"].profile is None


@pytest.mark.parametrize(
    "remote",
    [
        "git@GitLab.example.com:sre/net/inventory.git",
        "ssh://git@gitlab.example.com:2222/sre/net/inventory.git",
        "https://oauth2:glpat-secret@gitlab.example.com/sre/net/inventory/",
    ],
)
def test_git_and_the_environment_tell_the_project_the_branch_and_vault(folder, remote):
    repository = Repository(pair().write_inventory(folder.path))
    repository.git("remote", "add", "origin", remote)
    repository.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    folder.init(project=None, vault=None, env={"VAULT_ADDR": "https://vault.corp.example:8200/"})
    role = json.loads((folder.ci / "vault-apply-role.json").read_text())
    claims = role["bound_claims"]
    assert (claims["project_path"], claims["ref"]) == ("sre/net/inventory", "trunk")
    assert role["bound_audiences"] == [*folder.job("apply").audiences.values()]
    assert role["bound_audiences"] == ["https://vault.corp.example:8200"]
    assert "issuer=https://gitlab.example.com\n" in (folder.ci / "vault.sh").read_text()
    assert not any(b"glpat" in path.read_bytes() for path in folder.ci.rglob("*.*"))


def test_all_that_cannot_be_derived_is_asked_for_at_once(folder):
    said = folder.init(pair(), expect=2, **dict.fromkeys(USUAL)).said("usage")
    assert {*re.findall(r"Pass (--\w+)", said)} == {"--backend", "--image", "--project", "--vault"}
    assert not folder.ci.exists()
    assert "is an option of --ci" in moorings("init", folder.path, "--image=a", expect=2).err


@pytest.mark.parametrize(
    "options",
    [
        {"image": "a\nscript: [true]"},
        {"branch": "*"},
        {"vault": "https://me:password@vault.example.com"},
        {"prefix": "a b"},
        {"backend": "postgres://me:password@db/state"},
        {"backend": "s3://state?profile=mine"},
        {"vault_output_path": "secrets/+"},
    ],
    ids=str,
)
def test_a_value_that_cannot_go_into_the_files_is_refused(folder, options):
    code = 2 if options.keys() <= {"image", "branch", "vault", "prefix"} else 1
    assert "me:password" not in folder.init(pair(), expect=code, **options).out
    assert not folder.ci.exists()


def test_an_odd_path_stays_text_in_every_file(folder, monkeypatch):
    fleet, odd = pair(), "secrets/a \"b\" $HOME, `c` 'd' [e] \\ \u00e9: f/keys"
    fleet["netops"]["automationToken"]["path"] = odd
    folder.init(fleet)
    assert folder.policy("apply") == {odd.replace("/", "/data/", 1): ["read"]}
    job = folder.job("preview")
    [line] = re.findall(r"export (MOORINGS_ALLOWED_VAULT.*)", (folder.ci / "doctor.sh").read_text())
    name, _, value = shlex.split(line)[0].partition("=")
    assert job.variables[name] == value
    for script in folder.ci.glob("*.sh"):
        subprocess.run(["sh", "-n", script], check=True)
    loaded = settings_of(job, monkeypatch, folder.path)
    require_allowed_secret(loaded, odd)
    with pytest.raises(Failure):
        require_allowed_secret(loaded, odd.replace("[e]", "e"))


@pytest.mark.parametrize(
    "path",
    [
        *("secrets/aws/*", "secrets/+/netops", "secrets/{{identity.entity.id}}", "a/${{ b }}"),
        "secrets/aws-read-only/netops",
    ],
)
def test_a_path_that_would_open_more_is_refused_at_its_line(folder, path):
    fleet = pair()
    fleet["netops"]["automationToken"]["path"] = path
    [error] = folder.init(fleet, expect=1).json["errors"]
    assert (error["code"], error["file"], error["line"]) == (
        "not_allowed",
        "data/aws/netops.yml",
        7,
    )
    assert not folder.ci.exists()


@pytest.mark.parametrize("bucket", ["*", "state,attacker.example"])
def test_a_name_that_would_widen_a_policy_or_a_list_is_refused(folder, bucket):
    fleet = pair()
    fleet.files["/aws/netops-state.yml"]["bucket"] = bucket
    fleet.entry("alder-to-birch")["assumeRole"] = f"arn:aws:iam::{ALDER}:role/*/network"
    errors = folder.init(fleet, backend="account-bucket", expect=1).json["errors"]
    assert [(error["code"], error["file"]) for error in errors] == [
        ("not_allowed", "data/aws/netops-state.yml"),
        ("not_allowed", "data/clusters/alder.yml"),
    ]


def test_no_preview_is_given_a_secret_that_holds_keys_which_can_write(folder):
    shop = Shop()
    shop.add("secrets-manager", "copy", secret={"path": "secrets/aws/shop", "field": "all"})
    assert folder.init(shop, expect=1).codes == {"not_allowed"}
    fleet = pair().grant("birch", "network-mgmt")
    fleet["ocm"]["accessTokenClientSecret"]["path"] = "secrets/aws/netops"
    assert folder.init(fleet, expect=1).codes == {"not_allowed"}
    assert not folder.ci.exists()


def test_what_a_job_could_not_read_is_refused(folder):
    fleet = pair()
    folder.path.mkdir()
    (folder.path / "moorings.toml").write_text('timeout = 5\nvault_role_id = "mine"\n')
    [error] = folder.init(fleet, expect=1).json["errors"]
    assert (error["code"], error["line"]) == ("untrusted_setting", 2)
    (folder.path / "moorings.toml").write_text("vault_kv_versions = {secrets = 1}\n")
    folder.init()
    assert folder.policy("apply") == {"secrets/aws/netops": ["read"]}
    fleet.files["/settings.yml"] = {"$schema": SETTINGS, "vault": False}
    assert "`vault: true`" in folder.init(fleet, expect=1).said("not_allowed")


def test_a_refresh_needs_no_option_and_keeps_edits(folder):
    fleet = pair()
    folder.init(fleet, env={"MOORINGS_VAULT_OUTPUT_PATH": "outputs/net"})
    # As git checks files out on Windows.
    for path in folder.ci.glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    again = folder.refresh().json
    assert (again["written"], again["kept"], again["removed"]) == ([], [], [])

    edited = folder.ci / "vault-apply.hcl"
    edited.write_text(mine := edited.read_text() + "# Mine.\n")
    fleet.account("shop").vpc("db", "shop", "10.9.0.0/16").link("alder", "db")
    grown = folder.refresh(fleet.remove("alder-to-birch"))
    assert (grown.warnings, edited.read_text()) == ({"file_kept"}, mine)
    assert "secrets/data/aws/shop" in edited.with_suffix(".hcl.new").read_text()
    assert "secrets/data/aws-read-only/shop" in folder.policy("preview")
    assert not (folder.ci / "aws" / BIRCH).exists()
    variables = folder.job("apply").variables
    assert (variables["MOORINGS_ORG"], variables["MOORINGS_VAULT_OUTPUT_PATH"]) == (
        *("acme", "outputs/net"),
    )

    edited.unlink()
    assert folder.refresh().json["removed"] == [".moorings/ci/vault-apply.hcl.new"]
    assert "secrets/data/aws/shop" in folder.policy("apply")


def test_files_that_are_not_ours_are_never_replaced_or_removed(folder, tmp_path):
    pair().write_inventory(folder.path)
    (workflow := folder.path / ".github/workflows/apply.yml").parent.mkdir(parents=True)
    workflow.write_text("name: ours\n")
    before = folder.everything()
    assert folder.init(forge="github").json["kept"] == [".github/workflows/apply.yml"]

    record = json.loads((folder.ci / "written.json").read_text())
    (folder.path / "copy.sh").write_bytes((folder.ci / "aws.sh").read_bytes())
    digest = record["files"][".moorings/ci/aws.sh"]
    record["files"] |= {"copy.sh": digest, ".moorings/ci/../../copy.sh": digest}
    (folder.ci / "written.json").write_text(json.dumps(record))
    folder.init(forge="gitlab")
    assert before.items() <= folder.everything().items()
    assert (folder.path / "copy.sh").exists()

    (folder.ci / "aws").rename(tmp_path / "elsewhere")
    (folder.ci / "aws").symlink_to(tmp_path / "elsewhere")
    assert folder.init(prefix="other", expect=1).codes == {"unwritable_file"}
    (folder.ci / "written.json").write_text("<<<<<<< HEAD\n")
    assert folder.init(expect=1).codes == {"invalid_syntax"}


def test_the_printed_steps_name_what_no_script_can_do(folder):
    fleet = pair().grant("birch", "network-mgmt")
    folder.init(fleet)
    told = moorings("init", folder.path, "--ci=gitlab").out
    assert f"on cluster birch to arn:aws:iam::{NETOPS}:user/moorings-preview" in told
    assert f"{NETOPS} (netops), {ALDER}\n" in told
    for words in ("second project", "GITLAB_TOKEN", "PULUMI_WRITE_TOKEN", "secrets/ocm/client"):
        assert words in told
    del fleet.files[account_file("netops")]["automationToken"]
    assert folder.refresh(fleet).warnings == {"not_granted"}
    trust = f"Let arn:aws:iam::{ALDER}:role/network trust arn:aws:iam::{NETOPS}:role/moorings-apply"
    assert trust in moorings("init", folder.path, "--ci=gitlab").out


def test_a_large_fleets_policy_fits_into_iam(folder):
    fleet = Fleet().account("netops").vpc("hub", "netops", "10.0.0.0/16")
    for number in range(1, 130):
        fleet.cluster(f"c{number}", f"10.{number}.0.0/16").link(f"c{number}", "hub")
    assert "policy_too_long" not in folder.init(fleet).warnings
    assert len(json.dumps(folder.statements(NETOPS, "user-moorings-preview"))) < 6144
