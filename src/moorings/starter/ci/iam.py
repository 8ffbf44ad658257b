"""The IAM users and roles of the jobs, with their policies and whom they trust."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from moorings.contract.names import BUCKET_PREFIX
from moorings.inventory.identity import (
    JOB_AUDIENCE,
    Identity,
    Login,
    is_ocm_network_role,
    partition_of,
)
from moorings.operations.access import actions
from moorings.operations.access.needs import Use
from moorings.problems import Failure
from moorings.starter.ci.answers import ask_for
from moorings.starter.ci.design import Design
from moorings.starter.ci.vault import ENVIRONMENT

Job = Literal["preview", "apply"]
Statement = dict[str, Any]

_MOST_NAMED_ROLES = 40
"""More would not fit into a user's policy."""


@dataclass
class Principal:
    arn: str
    job: Job
    is_made: bool = True
    """False for the apply's keys and roles, which the inventory names and which exist."""
    use: Use = field(default_factory=Use)
    assumes: set[str] = field(default_factory=set)
    trusted: set[str] = field(default_factory=set)
    """The ARNs that may assume it."""
    is_for_id_tokens: bool = False
    key_paths: list[str] = field(default_factory=list)
    """Where a user's keys go in Vault."""

    @property
    def partition(self) -> str:
        return self.arn.split(":")[1]

    @property
    def account_id(self) -> str:
        return self.arn.split(":")[4]

    @property
    def kind(self) -> str:
        return self.arn.split(":")[5].partition("/")[0]

    @property
    def name(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def file(self) -> str:
        """Its policy's path, without the ending."""
        name = re.sub(r"[^\w.-]", "-", self.arn.split(":", 5)[5])
        return f"aws/{self.account_id}/{'' if self.is_made else 'for-existing-'}{name}"

    def take_on(self, use: Use) -> None:
        for name, members in vars(use).items():
            getattr(self.use, name).update(members)


def role_arn(login: Login, name: str) -> str:
    return _arn(login, f"role/{name}")


def _arn(login: Login, resource: str) -> str:
    return f"arn:{partition_of(login.region)}:iam::{login.uid}:{resource}"


def principals_of(design: Design) -> list[Principal]:
    return _Cast(design).principals()


class _Cast:
    """Gathers the principals. One may serve several of the inventory's identities."""

    def __init__(self, design: Design) -> None:
        self._design, self._name = design, design.answers.name
        self._by_arn: dict[str, Principal] = {}

    def principals(self) -> list[Principal]:
        jobs: tuple[Job, Job] = ("preview", "apply")
        for job in jobs:
            if self._design.job_login:
                self._of_job(job)
            for identity, use in self._design.needs.uses.items():
                self._add(identity, use, job)
            for _, grant in self._design.needs.grants:
                self._allow_ocm_roles(grant.login, job)
        return [self._by_arn[arn] for arn in sorted(self._by_arn)]

    def _add(self, identity: Identity, use: Use, job: Job) -> None:
        own = self._of_login(identity.login, job)
        if not identity.role:
            own.take_on(use)
        elif is_ocm_network_role(identity.role) and job == "preview":
            self._allow_ocm_roles(identity.login, job)
        elif is_ocm_network_role(identity.role):
            own.assumes.add(identity.role)
        else:
            stand_in = f"{identity.role.partition(':role/')[0]}:role/{self._name(job)}"
            is_preview = job == "preview"
            role = self._get(stand_in if is_preview else identity.role, job, is_made=is_preview)
            role.take_on(use)
            _let_assume(own, role)

    def _allow_ocm_roles(self, login: Login, job: Job) -> None:
        # OCM chooses the account and the end of the name.
        level = "read-only" if job == "preview" else "network-mgmt"
        own = self._of_login(login, job)
        own.assumes.add(f"arn:{own.partition}:iam::*:role/{level}-*")

    def _of_login(self, login: Login, job: Job) -> Principal:
        if not login.secret_path:
            role = self._get(role_arn(login, self._name(job)), job)
            _let_assume(self._of_job(job), role)
            return role
        if job == "apply":
            return self._get(_arn(login, f"keys/{login.account}"), job, is_made=False)
        user = self._get(_arn(login, f"user/{self._name(job)}"), job)
        if (path := self._design.read_only_path("aws", login.account)) not in user.key_paths:
            user.key_paths.append(path)
        return user

    def _of_job(self, job: Job) -> Principal:
        assert self._design.job_login is not None
        role = self._get(role_arn(self._design.job_login, self._name(f"job-{job}")), job)
        role.is_for_id_tokens = True
        return role

    def _get(self, arn: str, job: Job, *, is_made: bool = True) -> Principal:
        found = self._by_arn.setdefault(arn, Principal(arn, job, is_made))
        if found.job != job:
            message = f"the inventory names {arn}, which is the name for a read-only role"
            raise Failure(ask_for("prefix", message))
        return found


def _let_assume(caller: Principal, role: Principal) -> None:
    caller.assumes.add(role.arn)
    role.trusted.add(caller.arn)


def policy_of(principal: Principal, design: Design) -> dict[str, Any]:
    use, is_apply = principal.use, principal.job == "apply"
    found = [*network_statements(use, principal.job), *service_statements(use, principal.job)]
    found += logo_statements(use, principal.partition)
    if not is_apply:
        found += revealing_statements(use, principal.partition, principal.account_id)
        found += kafka_statements(use, principal.partition, principal.account_id)
        found += history_statements() if use.features or use.services else ()
    found += allow("AssumeRoles", ["sts:AssumeRole"], _shortened(principal.assumes))
    places = {(bucket, BUCKET_PREFIX) for bucket in use.buckets}
    if principal.is_for_id_tokens:
        urls = map(urlsplit, filter(None, (design.settings.backend, design.settings.state_url)))
        places |= {(url.netloc, url.path.strip("/")) for url in urls if url.scheme == "s3"}
        if is_apply or design.needs.has_secrets_in_state:
            found += _key_statements(principal, design.settings.secrets_provider or "")
    found += _state_statements(principal, places)
    # IAM refuses a policy without a statement, and everyone may make this call.
    return document(found or allow("TellWhoItIs", ["sts:GetCallerIdentity"]))


def trust_of(role: Principal, design: Design) -> dict[str, Any]:
    if role.is_for_id_tokens:
        issuer = design.answers.issuer.partition("://")[2]
        provider = f"arn:{role.partition}:iam::{role.account_id}:oidc-provider/{issuer}"
        who: dict[str, Any] = {"Federated": provider}
        action = "sts:AssumeRoleWithWebIdentity"
        condition: dict[str, Any] = {
            "StringEquals": {f"{issuer}:aud": JOB_AUDIENCE},
            "StringLike": {f"{issuer}:sub": _subjects(design, role.job)},
        }
    else:
        # IAM refuses a user that does not exist yet. This way, accounts can come in any order.
        who = {"AWS": sorted({f"{arn.rpartition(':')[0]}:root" for arn in role.trusted})}
        action = "sts:AssumeRole"
        condition = {"ArnEquals": {"aws:PrincipalArn": sorted(role.trusted)}}
    trust = {"Effect": "Allow", "Principal": who, "Action": action, "Condition": condition}
    return document([trust])


def document(statements: Iterable[Statement]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": [*statements]}


def network_statements(use: Use, job: Job) -> list[Statement]:
    if job == "apply":
        reads, writes = actions.network_reads(use.features), actions.network_writes(use.features)
        return [*allow("LookAtNetworks", reads), *allow("ChangePeerings", writes)]
    # The scheduled job that looks for drift has the preview's identities.
    reads = actions.network_reads([*use.features, "drift"]) if use.features else []
    return allow("LookAtNetworks", reads)


def service_statements(use: Use, job: Job) -> list[Statement]:
    if job == "apply":
        return allow("ChangeResources", actions.service_writes(use.services, use.types))
    return allow("ReadSettings", actions.service_reads(use.services))


def revealing_statements(use: Use, partition: str, account_id: str) -> list[Statement]:
    """Returns the reads that can show a secret, as far as these resources need them."""
    found = []
    for reads in actions.REVEALING:
        arns = (
            pattern.format(partition=partition, account_id=account_id, name=name)
            for token, name in use.resources
            if token == reads.type
            for pattern in reads.resources
        )
        found += allow(f"Read{reads.name}", [*reads.actions], arns)
    return found


def kafka_statements(use: Use, partition: str, account_id: str) -> list[Statement]:
    """The secrets of a Kafka cluster's users have a key of their own, which a read needs too."""
    if actions.KAFKA_USERS not in use.types:
        return []
    keys = f"arn:{partition}:kms:*:{account_id}:key/*"
    secrets = f"arn:{partition}:secretsmanager:*:{account_id}:secret:AmazonMSK_*"
    [statement] = allow("DecryptKafkaLogins", ["kms:Decrypt"], [keys])
    like = {"kms:EncryptionContext:SecretARN": secrets, "kms:ViaService": "secretsmanager.*"}
    return [statement | {"Condition": {"StringLike": like}}]


def logo_statements(use: Use, partition: str) -> list[Statement]:
    logos = [f"arn:{partition}:s3:::*/{actions.LOGO}"] if actions.SIGN_IN_PAGE in use.types else []
    return allow("ReadLogos", ["s3:GetObject"], logos)


def history_statements() -> list[Statement]:
    return allow("ReadEventHistory", ["cloudtrail:LookupEvents"])


def _state_statements(principal: Principal, places: set[tuple[str, str]]) -> list[Statement]:
    """Only the prefix can be read: the same bucket may hold Terraform's state, with keys in it."""
    s3 = f"arn:{principal.partition}:s3:::"
    verbs = ("Delete", "Get", "Put") if principal.job == "apply" else ("Get",)
    objects = (f"{s3}{bucket}/{prefix}".rstrip("/") + "/*" for bucket, prefix in places)
    return [
        *allow("ListState", ["s3:ListBucket"], (s3 + bucket for bucket, _ in places)),
        *allow("UseState", [f"s3:{verb}Object" for verb in verbs], objects),
    ]


def _key_statements(principal: Principal, provider: str) -> list[Statement]:
    if not provider.startswith("awskms://"):
        return []
    key = provider.removeprefix("awskms://").partition("?")[0].lstrip("/")
    verbs = ["kms:Decrypt", "kms:Encrypt"] if principal.job == "apply" else ["kms:Decrypt"]
    keys = f"arn:{principal.partition}:kms:*:{principal.account_id}:key/"
    if (name := key.rpartition(":")[2]).startswith("alias/"):
        # A policy cannot name an alias as the resource of these actions.
        [statement] = allow("UseStateKey", verbs, [f"{keys}*"])
        condition = {"ForAnyValue:StringEquals": {"kms:ResourceAliases": name}}
        return [statement | {"Condition": condition}]
    return allow("UseStateKey", verbs, [key if key.startswith("arn:") else keys + key])


def _subjects(design: Design, job: Job) -> list[str]:
    path, branch = design.answers.project_path, design.answers.branch
    if design.answers.forge == "gitlab":
        return [f"project_path:{path}:ref_type:branch:ref:{branch if job == 'apply' else '*'}"]
    ends = ["pull_request", f"ref:refs/heads/{branch}"]
    # Newer repositories have their own and their owner's id in the subject.
    names = (path, f"{path.replace('/', '@*/', 1)}@*")
    ends = [f"environment:{ENVIRONMENT}"] if job == "apply" else ends
    return [f"repo:{name}:{end}" for name in names for end in ends]


def _shortened(roles: set[str]) -> set[str]:
    """Leaves the accounts open if there are many. Each role's trust still decides."""
    is_long = len(roles) > _MOST_NAMED_ROLES
    return {re.sub(r"::\d+:", "::*:", role) for role in roles} if is_long else roles


def allow(sid: str, names: list[str], resources: Iterable[str] = ("*",)) -> list[Statement]:
    """Returns the statement, or none if it would allow nothing."""
    listed = sorted({*resources})
    resource = "*" if listed == ["*"] else listed
    statement = {"Sid": sid, "Effect": "Allow", "Action": names, "Resource": resource}
    return [statement] if names and listed else []
