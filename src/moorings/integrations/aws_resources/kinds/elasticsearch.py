"""elasticsearch: an Elasticsearch or OpenSearch domain in a VPC, with its log groups."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, Self, get_args

from pydantic import Field

from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import elasticsearch_checks as checks
from moorings.integrations.aws_resources.kinds import elasticsearch_live as live
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP
from moorings.integrations.aws_resources.kinds.elasticsearch_live import DEFAULT_OPTIONS, DOMAIN
from moorings.integrations.aws_resources.kinds.elasticsearch_login import (
    NAME,
    PASSWORD,
    MasterUser,
    login_field,
    member,
    secret_name,
    secret_part,
    secret_policy,
)
from moorings.integrations.aws_resources.kinds.elasticsearch_logs import group_name, log_policy
from moorings.integrations.aws_resources.kinds.elasticsearch_values import (
    DomainArguments,
    ElasticsearchValues,
    LogType,
)
from moorings.integrations.aws_resources.kinds.secrets_manager import SECRET, SECRET_VERSION
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.removals import CHOSEN_BY_AWS, NO_DEFAULT, Default, Stays
from moorings.integrations.aws_resources.spec import Chore, Lookups, PublishedLogin, Spec, Unstored
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.sources.shapes import fields

_ACCESS = "advanced_security_options"
_OPEN_TO_ITS_VPC = {"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "es:*", "Resource": "*"}
_FIRST_TLS = {"tls_security_policy": "Policy-Min-TLS-1-0-2019-07"}


class DomainSpec(Spec):
    kind: Literal["elasticsearch"] = "elasticsearch"
    arguments: DomainArguments
    log_types: tuple[str, ...] = ()
    master_user: MasterUser | None = None
    after: tuple[ResourceKey, ...] = ()
    withdrawn_options: tuple[str, ...] | None = None
    """The `advanced_options` that have left the files, and do not have their defaults yet."""
    is_login_new: bool | None = None
    """After a failed update, the plugin stores a new login though AWS may never have taken it."""
    undeclared: Unstored[dict[str, Any]] = Field(default_factory=dict)
    """The live arguments that stay, as far as the files do not give them."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(DOMAIN, self.identifier)

    @property
    def secret_part(self) -> str | None:
        """Returns the name in state of the login's copy, and of the policy to read that."""
        has_one = self.master_user and self.master_user.is_internal
        return secret_part(self.identifier) if has_one else None

    def log_groups(self) -> dict[str, Part]:
        names = {one: group_name(self.identifier, one) for one in self.log_types}
        return {one: Part(LOG_GROUP, name.replace("/", "-"), name) for one, name in names.items()}

    def parts(self) -> Iterator[Part]:
        groups = self.log_groups().values()
        yield Part(*self.key, self.identifier, after=(*self.after, *(one.key for one in groups)))
        yield from groups
        if name := self.secret_part:
            yield Part(SECRET, name, secret_name(self.identifier))
            # Functions read it, so it gets a new password only once the domain has that.
            yield Part(SECRET_VERSION, name, after=(self.key,))
            yield Part(iam.POLICY, name, secret_policy(self.identifier))

    def outputs(self) -> Outputs:
        def own(name: str, **how: Any) -> Attribute:
            return Attribute(*self.key, (name,), **how)

        outputs: dict[str, str | Attribute] = {
            "arn": own("arn"),
            "domain_id": own("domain_id"),
            "domain_name": self.identifier,
            "endpoint": own("endpoint", as_text="https://{}".format),
            "kibana_endpoint": own("kibana_endpoint", as_text="https://{}".format),
            "vpc_id": own("vpc_options", as_text=lambda block: member(block, "vpc_id") or ""),
        }
        for log_type, group in self.log_groups().items():
            prefix = f"cloudwatch_log_group_{log_type.lower()}"
            outputs[f"{prefix}_arn"] = Attribute(*group.key, ("arn",))
            outputs[f"{prefix}_name"] = str(group.cloud_name)
        if (user := self.master_user) and self.secret_part:
            outputs["secret_name"] = secret_name(self.identifier)
            outputs["secret_policy_arn"] = Attribute(iam.POLICY, self.secret_part, ("arn",))
            for field, value in ((NAME, user.name), (PASSWORD, user.password)):
                outputs[field] = own(
                    _ACCESS, expected=value, as_text=partial(login_field, field=field)
                )
        return outputs

    def further_services(self) -> set[str]:
        return {"iam"}

    def inputs(self) -> dict[str, Any]:
        """Returns the domain's arguments, apart from access control."""
        inputs, undeclared = self.arguments.inputs(), self.undeclared
        options = {name: DEFAULT_OPTIONS[name] for name in self.withdrawn_options or ()}
        for name, usual, forced in (
            ("domain_endpoint_options", _FIRST_TLS, {}),
            ("cluster_config", {}, {}),
            ("vpc_options", {}, {}),
            ("advanced_options", {}, options),
        ):
            inputs[name] = usual | undeclared.get(name, {}) | forced | inputs.get(name, {}) or None
        logs = {one["log_type"]: one for one in undeclared.get("log_publishing_options", ())}
        for log_type in get_args(LogType):
            # AWS leaves a type that is not named as it is, so one that is to stop is named too.
            is_on, group = log_type in self.log_types, group_name(self.identifier, log_type)
            if is_on or logs.get(log_type, {}).get("enabled"):
                arn = self.home.arn("logs", f"log-group:{group}") if is_on else ""
                logs[log_type] = {"log_type": log_type, "enabled": is_on}
                logs[log_type]["cloudwatch_log_group_arn"] = arn
        return inputs | {
            "access_policies": iam.document(_OPEN_TO_ITS_VPC),
            "log_publishing_options": [logs[log_type] for log_type in sorted(logs)] or None,
        }

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        if key != self.key:
            return {}
        arguments = self.arguments.inputs()
        arguments.pop("advanced_options", None)
        return arguments | ({_ACCESS: {"enabled": True}} if self.master_user else {})

    def restored(self, lookups: Lookups) -> Self:
        if not (self.master_user and self.master_user.source):
            return self
        held = lookups.state.cloud.get(self.key)
        block = held and held.input("advancedSecurityOptions")
        user = self.master_user.with_login(
            *(login_field(block, f) or None for f in (NAME, PASSWORD))
        )
        copied = lookups.secret(ResourceKey(SECRET_VERSION, self.secret_part or ""), "secretString")
        return self.but(master_user=user.but(copied=copied))

    def carried_on(self, lookups: Lookups) -> Self:
        spec, status = self._with_login(lookups), self._status(lookups)
        if not status:
            return spec
        wanted, version = self.arguments.elasticsearch_version, status["ElasticsearchVersion"]
        if wanted and wanted != version:
            live.require_upgrade(lookups.cloud, self._place, version, wanted)
        old = lookups.spec(DomainSpec, self.identifier) or self
        earlier = {*(old.arguments.advanced_options or ()), *(old.withdrawn_options or ())}
        left = earlier.intersection(DEFAULT_OPTIONS).difference(
            self.arguments.advanced_options or ()
        )
        options = status.get("AdvancedOptions") or {}
        withdrawn = sorted(
            n for n in left if options.get(n, DEFAULT_OPTIONS[n]) != DEFAULT_OPTIONS[n]
        )
        return spec.but(
            undeclared=live.undeclarable(status, lookups.state.cloud[self.key]),
            withdrawn_options=tuple(withdrawn) or None,
        )

    def chores(self, lookups: Lookups) -> Iterator[Chore]:
        cloud, region, user = lookups.cloud, self.home.region, self.master_user
        if not self._status(lookups):
            if not cloud.once(live.has_linked_role, region):
                what = f"makes the account's service-linked role for {live.SERVICE}"
                yield Chore(what, partial(live.make_linked_role, cloud, region))
        elif self._is_login_in_doubt(lookups) and user and user.name and user.password:
            what = f"gives domain {self.identifier} its master user again, since an update failed"
            login = user.name, user.password
            yield Chore(what, partial(live.set_master_user, cloud, self._place, *login))

    @property
    def login(self) -> PublishedLogin:
        return PublishedLogin(self.key, "password", self.identifier, (self.home.region,))

    def has_new_secret(self, lookups: Lookups) -> bool:
        new, old = self.master_user, self.restored(lookups).master_user
        return bool(new and old and (new.name, new.password) != (old.name, old.password))

    def with_secret_unknown(self) -> Self:
        return self._having_login(None, None)

    def as_adopted(self, state: StackState, old_output: Callable[[str], str]) -> Self:
        """Takes the login that the domain was given. Vault may have a newer one."""
        name, password = old_output(NAME), old_output(PASSWORD)
        return self._having_login(name, password) if name and password else self

    @property
    def _place(self) -> live.Place:
        return self.identifier, self.home.region

    def _status(self, lookups: Lookups) -> Any:
        is_held = self.key in lookups.state.cloud
        return lookups.cloud.once(live.status_of, self._place) if is_held else {}

    def _having_login(self, name: str | None, password: str | None) -> Self:
        user = self.master_user
        return self.but(master_user=user.with_login(name, password)) if user else self

    def _is_login_in_doubt(self, lookups: Lookups) -> bool:
        held, old = lookups.state.cloud.get(self.key), lookups.spec(DomainSpec, self.identifier)
        return bool(held and held.is_unfinished and old and old.is_login_new)

    def _with_login(self, lookups: Lookups) -> Self:
        user, stored = self.master_user, self.restored(lookups).master_user
        if not (user and user.source and stored):
            return self
        data = lookups.context.secrets.whole(user.source.path, user.source.version)
        spec = self.but(master_user=user.read_from(data, stored))
        is_new = self.key in lookups.state.cloud and spec.has_new_secret(lookups)
        return spec.but(is_login_new=is_new or self._is_login_in_doubt(lookups) or None)


def spec_of(entry: Entry, values: ElasticsearchValues) -> DomainSpec:
    home = entry.home(values.region)
    checks.warn(entry, values)
    entry.refuse(checks.objections(entry, values, ResourceKey(DOMAIN, entry.identifier)))
    return DomainSpec(
        identifier=entry.identifier,
        home=home,
        arguments=DomainArguments.among(values),
        log_types=tuple(sorted({*values.publish_log_types})),
        master_user=MasterUser.of(values),
        after=(log_policy(entry, home).key,) if values.publish_log_types else (),
    )


_DOMAIN = CloudType(
    "aws_elasticsearch_domain",
    "domain",
    "all its data, with its automated snapshots",
    is_store=True,
    named_by="domainName",
    find=FindCall("es", "DescribeElasticsearchDomain", "DomainName", id_at=("DomainStatus", "ARN")),
    # That is also its answer for a domain that is gone.
    tags=TagCall("es", "ListTags", "ARN", listed_at="TagList", busy=("ValidationException",)),
    # AWS never tells who the master user is, and an import leaves some options out.
    importing=Importing("{domain_name}", as_declared=(_ACCESS, "advanced_options")),
    reset=("elasticsearch_version",),
    on_removal={
        _ACCESS: Stays("AWS cannot turn fine-grained access control off", "Restore `auth`."),
        "cluster_config.cold_storage_options": Default({"enabled": False}),
        "domain_endpoint_options.tls_security_policy": Stays("the default allows older versions"),
        "ebs_options": NO_DEFAULT,
        "ebs_options.iops": CHOSEN_BY_AWS,
        "elasticsearch_version": NO_DEFAULT,
        "vpc_options.security_group_ids": CHOSEN_BY_AWS,
    },
    update_cautions={
        "accessPolicies": "lets whatever reaches it in its VPC call it",
        "clusterConfig": "may move its data to new nodes, which can take hours",
        "ebsOptions": "changes its volumes",
        "elasticsearchVersion": "upgrades it, which cannot be undone",
        "vpcOptions": "changes who can reach it",
    },
    unseen_by_drift="domains' master users, indices and packages",
)

KIND = Kind(
    spec=DomainSpec,
    values=ElasticsearchValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceElasticSearch_v1",
    graphql_fields=fields("region defaults publish_log_types"),
    types={DOMAIN: _DOMAIN},
)
