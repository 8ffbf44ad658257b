"""Makes the files of examples/gitlab, examples/github and examples/policies.

Run `python -m tests.support.examples` to write them again.
"""

import tempfile
from pathlib import Path

from moorings.operations.access import actions
from moorings.operations.access.needs import Needs, Secret, Use
from moorings.settings import Settings
from moorings.starter.ci import iam, vault
from moorings.starter.ci.answers import Answers
from moorings.starter.ci.design import Design
from moorings.starter.ci.files import as_json
from tests.support.commands import moorings
from tests.support.fleet import pair

EXAMPLES = Path(__file__).parents[2] / "examples"
OPTIONS = (
    *("--image=registry.example.com/moorings:latest", "--vault=https://vault.example.com"),
    *("--backend=pulumi-cloud", "--org=example", "--vault-output-path=outputs/moorings"),
)
REVEALING = {
    "secrets": ("ManagedSecrets",),
    "functions": ("Functions",),
    "asg": ("UserData",),
    "alb": ("ListenerRules",),
    "s3-cloudfront": ("Distributions",),
    "rosa-authenticator": ("PoolClients", "RestApis", "WebAcls"),
}
SERVERS = {"gitlab": "https://gitlab.example.com", "github": "https://github.com"}


def pipeline(forge):
    """What `init --ci` writes for two clusters, one of which OCM gives access to."""
    fleet = pair().grant("birch", "network-mgmt")
    fleet["ocm"]["url"] = "https://api.openshift.com"
    fleet["ocm"]["accessTokenUrl"] = (
        "https://sso.redhat.com/auth/realms/redhat-external/protocol/openid-connect/token"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = fleet.write_inventory(Path(name))
        project = f"--project={SERVERS[forge]}/example/inventory"
        moorings("init", folder, "--ci", forge, project, *OPTIONS)
        shown = (*folder.glob(".*/*/*.yml"), *folder.glob(".moorings/ci/vault-*-role.json"))
        return {f"{forge}/{path.name}": path.read_text() for path in shown}


def iam_policies():
    """The statements that `init --ci` writes, feature by feature."""
    peerings = Use({"peerings", "subnetTags", "dnsResolution"})
    flows, plain = (actions.network_reads(each) for each in (["flows"], peerings.features))
    everything = Use(services={*actions.SETTINGS_OF_SERVICES})
    statements = {
        "peerings-preview": iam.allow("LookAtNetworks", plain),
        "peerings-apply": iam.network_statements(peerings, "apply"),
        "peerings-reach": iam.allow("WalkNetworks", flows),
        "peerings-flows": iam.allow("JudgeFlowsInPlans", sorted({*flows} - {*plain})),
        "drift-who": iam.history_statements(),
        "drift-resources": iam.service_statements(everything, "preview"),
        **{f"drift-{name}": _revealing(*reads) for name, reads in REVEALING.items()},
    }
    having = Use(resources={(actions.KAFKA_USERS, ""), (actions.SIGN_IN_PAGE, "")})
    statements["drift-msk"] = iam.kafka_statements(having, "aws", "*")
    statements["drift-rosa-authenticator"] += iam.logo_statements(having, "aws")
    return {
        f"policies/{name}.json": as_json(iam.document(each)) for name, each in statements.items()
    }


def _revealing(*names):
    use = Use(resources={(one.type, "*") for one in actions.REVEALING if one.name in names})
    found = iam.revealing_statements(use, "aws", "*")
    # Only an inventory tells the names.
    return [one | {"Resource": "*"} if len(one["Resource"]) == 1 else one for one in found]


class _AnyAccount(Design):
    read_only_paths = ("secrets/aws-read-only/*", "secrets/cloudflare-read-only/*")


def vault_policies():
    """The policies with a folder wherever `init --ci` names each secret."""
    folders = {"aws": "aws", "cloudflare": "cloudflare", "cluster": "clusters", "ocm": "ocm"}
    needs = Needs(secrets=[Secret(f"secrets/{name}/*", use) for use, name in folders.items()])
    settings = Settings.model_construct(
        vault_output_path="outputs/moorings", secrets_provider="hashivault://moorings"
    )
    design = _AnyAccount(Answers("gitlab", "", ""), settings, needs)
    return {
        "policies/vault-preview.hcl": vault.preview_policy(design),
        "policies/vault-apply.hcl": vault.apply_policy(design),
    }


def example_files():
    return pipeline("gitlab") | pipeline("github") | iam_policies() | vault_policies()


if __name__ == "__main__":
    for name, text in example_files().items():
        (EXAMPLES / name).write_text(text)
