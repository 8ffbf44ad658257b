"""msk: a Kafka cluster, with its configuration, its logs and its users' secrets."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.arguments import Timeouts
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP, RETENTIONS
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.kinds.msk_types import (
    ASSOCIATION,
    CLUSTER,
    CONFIGURATION,
    TYPES,
)
from moorings.integrations.aws_resources.kinds.msk_values import ClusterArguments, MskValues
from moorings.integrations.aws_resources.kinds.secrets_manager import (
    SECRET,
    SECRET_POLICY,
    SECRET_VERSION,
)
from moorings.integrations.aws_resources.layers import without_escapes
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.objections import Objection, Objections, not_among
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values, undeclared
from moorings.integrations.aws_resources.spec import KMS_KEY, Lookups, Spec, Unstored, Value
from moorings.inventory.access import SecretRef
from moorings.problems import Failure
from moorings.sources.shapes import SECRET_FIELD, fields
from moorings.support.redaction import conceal

_OUTPUTS = (
    *("zookeeper_connect_string", "zookeeper_connect_string_tls", "bootstrap_brokers"),
    *("bootstrap_brokers_tls", "bootstrap_brokers_sasl_iam", "bootstrap_brokers_sasl_scram"),
)
_LOGIN = ("password", "username")
_SUBNET_COUNTS = (2, 3)
_ALWAYS_GIVEN = {
    KMS_KEY: {"description"},
    SECRET: {"kms_key_id"},
    LOG_GROUP: {"retention_in_days"},
}


class ScramUser(Value):
    name: str
    source: SecretRef | None = None
    content: Unstored[str | None] = None
    """JSON text with `username` and `password`."""


class KafkaClusterSpec(Spec):
    kind: Literal["msk"] = "msk"
    arguments: ClusterArguments
    server_properties: str
    users: tuple[ScramUser, ...] = ()
    timeouts: Timeouts | None = None

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(CLUSTER, self.identifier)

    @property
    def configuration(self) -> str:
        """Returns a name that follows the version, so that both exist during an upgrade."""
        return f"{self.identifier}-{self.arguments.kafka_version.replace('.', '-')}"

    @property
    def log_group(self) -> str:
        return f"{self.identifier}-msk-broker-logs"

    @property
    def alias(self) -> str:
        return f"alias/{self.identifier}-msk-scram"

    def secret_of(self, user: ScramUser) -> str:
        """Returns the name of a user's secret. MSK requires the prefix."""
        return f"AmazonMSK_{self.identifier}-{user.name}"

    def parts(self) -> Iterator[Part]:
        name, secrets = self.identifier, [*map(self.secret_of, self.users)]
        yield Part(CONFIGURATION, self.configuration, self.configuration)
        yield Part(CLUSTER, name, name)
        if self.arguments.logs:
            yield Part(LOG_GROUP, name, self.log_group)
        for secret in secrets:
            yield Part(SECRET, secret, secret)
            yield Part(SECRET_VERSION, secret)
            yield Part(SECRET_POLICY, secret)
        if secrets:
            yield Part(KMS_KEY, name)
            yield Part(ALIAS, name, self.alias)
            # MSK writes a secret's policy too when it takes the secret, so ours goes first.
            filled = (ResourceKey(t, s) for s in secrets for t in (SECRET_VERSION, SECRET_POLICY))
            yield Part(ASSOCIATION, name, after=tuple(filled))

    def outputs(self) -> Outputs:
        return {name: Attribute(*self.key, (name,), default="") for name in _OUTPUTS}

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        if key != self.key:
            return {}
        inputs = self.arguments.inputs()
        brokers = inputs["broker_node_group_info"]
        if size := brokers.pop("ebs_volume_size", None):
            brokers["storage_info"] = {"ebs_storage_info": {"volume_size": size}}
        if self.arguments.logging_info:
            logs = {"enabled": bool(self.arguments.logs)}
            inputs["logging_info"] = {"broker_logs": {"cloudwatch_logs": logs}}
        return inputs

    def declared(self, key: ResourceKey) -> set[str]:
        return {*self.arguments_of(key), *_ALWAYS_GIVEN.get(key.type, ())}

    def restored(self, lookups: Lookups) -> Self:
        users = (user.but(content=self._stored(user, lookups)) for user in self.users)
        return self.but(users=tuple(users))

    def carried_on(self, lookups: Lookups) -> Self:
        users = tuple(user.but(content=self._content(user, lookups)) for user in self.users)
        logins = Counter(json.loads(str(user.content))["username"] for user in users)
        if same := [u.name for u in users if logins[json.loads(str(u.content))["username"]] > 1]:
            message = f"the secrets of the users {', '.join(same)} repeat a `username`"
            raise Failure.of("invalid_secret", message, "Give each user a login of its own.")
        # A new revision restarts every broker, which space around the text is no reason for.
        held = lookups.state.cloud.get(ResourceKey(CONFIGURATION, self.configuration))
        text = held.output("serverProperties") if held else None
        is_same = isinstance(text, str) and text.strip() == self.server_properties.strip()
        return self.but(users=users, server_properties=text if is_same else self.server_properties)

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        if proposal.key.type == ASSOCIATION and live:
            held = (one.output("arn") for one in lookups.state.of_type(SECRET))
            ours = {*held, *proposal.wanted.get("secretArnLists", ())}
            users = [{"arn": arn} for arn in live.get("secretArnLists") or ()]
            yield from undeclared("user with the secret", "arn", users, ours)

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        def ask(service: str, action: str, **asked: str) -> Any:
            return cloud.call(service, action, self.home.region, GONE, asked) or {}

        if key.type == ASSOCIATION and (arn := ids.get(self.key)):
            listed = ask("kafka", "ListScramSecrets", ClusterArn=arn).get("SecretArnList")
            return [inside(arn).given(clusterArn=arn)] if listed else []
        if key.type == SECRET_POLICY and (arn := ids.get(ResourceKey(SECRET, key.name))):
            policy = ask("secretsmanager", "GetResourcePolicy", SecretId=arn).get("ResourcePolicy")
            return [inside(arn).given(secretArn=arn)] if policy else []
        return [] if key.type in (ASSOCIATION, SECRET_POLICY) else None

    def _stored(self, user: ScramUser, lookups: Lookups) -> str | None:
        return lookups.secret(ResourceKey(SECRET_VERSION, self.secret_of(user)), "secretString")

    def _content(self, user: ScramUser, lookups: Lookups) -> str:
        assert user.source is not None
        login = dict(lookups.context.secrets.whole(user.source.path, user.source.version))
        is_filled = all(value and isinstance(value, str) for value in login.values())
        if tuple(sorted(login)) != _LOGIN or not is_filled:
            raise Failure.of(
                "invalid_secret",
                f"the secret {user.source.path} of user {user.name} is not a SCRAM login",
                "Store just `username` and `password` in it, both as text.",
            )
        stored = self._stored(user, lookups)
        # Another tool may have spaced it otherwise, and any new text is a new version.
        with contextlib.suppress(ValueError):
            if stored and json.loads(stored) == login:
                return stored
        conceal(content := json.dumps(login, sort_keys=True))
        return content


def spec_of(entry: Entry, values: MskValues) -> KafkaClusterSpec:
    entry.refuse(_objections(values))
    if values.users and not values.has_scram:
        message = "`users` has no effect without `client_authentication.sasl.scram`"
        entry.warn(entry.at("users"), message, "Turn that on, or remove them.")
    listed = sorted(values.users, key=lambda user: user.name) if values.has_scram else ()
    key, origin = ResourceKey(CLUSTER, entry.identifier), entry.at("lifecycle")
    return KafkaClusterSpec(
        guards=guards_of(entry, values.lifecycle, [key], ClusterArguments, origin) or None,
        identifier=entry.identifier,
        home=entry.home(values.region),
        arguments=ClusterArguments.among(values),
        server_properties=without_escapes(values.server_properties),
        users=tuple(ScramUser(name=u.name, source=SecretRef.of(u.secret)) for u in listed),
        timeouts=values.timeouts,
    )


def _objections(values: MskValues) -> Objections:
    brokers, number = values.broker_node_group_info, values.number_of_broker_nodes
    subnets, at = brokers.client_subnets, "broker_node_group_info"
    if len({*subnets}) != len(subnets) or len(subnets) not in _SUBNET_COUNTS:
        remedy = "List two or three different ones, each in a zone of its own."
        yield Objection(at, "MSK refuses these `client_subnets`", remedy)
    elif number % len(subnets):
        message = f"{number} brokers cannot be spread evenly over {len(subnets)} subnets"
        yield Objection("number_of_broker_nodes", message, f"Use a multiple of {len(subnets)}.")
    is_express = brokers.instance_type.startswith("express.")
    if is_express and brokers.ebs_volume_size:
        yield Objection(at, "AWS sizes an Express broker's storage", "Remove `ebs_volume_size`.")
    if not (is_express or brokers.ebs_volume_size):
        yield Objection(at, "the brokers have no storage", "Set `ebs_volume_size`.")
    if not brokers.security_groups:
        yield Objection(at, "`security_groups` is empty", "List at least one.")
    if not values.server_properties.strip():
        remedy = "Write a property, such as `auto.create.topics.enable=false`."
        yield Objection("server_properties", "`server_properties` is empty", remedy)
    if values.logs and values.logs.retention_in_days is None:
        message = "the brokers' logs have no `retention_in_days`"
        yield Objection("logging_info", message, "Set it beside `enabled`.")
    if values.logs:
        yield from not_among(values.logs, "logging_info", retention_in_days=(0, *RETENTIONS))
    if values.has_scram and not values.users:
        remedy = "List `users` on the entry, or turn `scram` off."
        yield Objection("client_authentication", "SCRAM is on, and there is no user", remedy)
    for name, uses in Counter(user.name for user in values.users).items():
        if uses > 1:
            yield Objection("users", f"the user {name} is listed twice", "Keep one.")


KIND = Kind(
    spec=KafkaClusterSpec,
    values=MskValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceMsk_v1",
    graphql_fields=fields(
        "region defaults managed_by_erv2 delete", users=fields("name", secret=SECRET_FIELD)
    ),
    types=TYPES,
)
