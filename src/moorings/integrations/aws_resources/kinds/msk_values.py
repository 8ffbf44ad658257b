"""What files may say about an msk entry."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    EntryValues,
    Lifecycle,
    Many,
    One,
    Timeouts,
)
from moorings.integrations.aws_resources.kinds.network_ids import SecurityGroupId, SubnetId
from moorings.inventory.models import SecretField
from moorings.inventory.values import Exact, matching


class Brokers(Arguments):
    client_subnets: Many[SubnetId]
    """Two or three, each in a zone of its own."""
    instance_type: Annotated[
        str,
        matching(
            r"(kafka|express)\.\w+\.\w+", "a broker type", "Write one such as kafka.m5.large."
        ),
    ]
    ebs_volume_size: Annotated[int, Field(ge=1, le=16384)] | None = None
    """GiB for each broker. It can only grow. Express brokers take none, and all others need it."""
    security_groups: Many[SecurityGroupId]
    az_distribution: Literal["DEFAULT"] | None = None


class Sasl(Arguments):
    iam: bool | None = None
    scram: bool | None = None
    """True needs `users` on the entry."""


class Authentication(Arguments):
    sasl: One[Sasl] | None = None


class CloudwatchLogs(Arguments):
    enabled: bool
    retention_in_days: int | None = None
    """Needed while the logs are enabled. 0 keeps them for ever."""


class BrokerLogs(Arguments):
    cloudwatch_logs: One[CloudwatchLogs] | None = None


class Logging(Arguments):
    broker_logs: One[BrokerLogs]


class Exporter(Arguments):
    enabled_in_broker: bool


class Prometheus(Arguments):
    jmx_exporter: One[Exporter] | None = None
    node_exporter: One[Exporter] | None = None


class Monitoring(Arguments):
    prometheus: One[Prometheus]


class ClusterArguments(Arguments):
    kafka_version: Annotated[
        str, matching(r"\d+(\.[a-z0-9]+){2,}", "a version of Kafka", "Write one such as 3.6.0.")
    ]
    """A higher one upgrades the cluster. A lower one replaces it."""
    number_of_broker_nodes: Annotated[int, Field(ge=1)]
    """A multiple of the number of subnets."""
    broker_node_group_info: One[Brokers]
    """Other subnets or security groups replace the cluster."""
    client_authentication: One[Authentication] | None = None
    logging_info: One[Logging] | None = None
    open_monitoring: One[Monitoring] | None = None

    @property
    def logs(self) -> CloudwatchLogs | None:
        """Returns the settings of the brokers' logs, if those are enabled."""
        logs = self.logging_info.broker_logs.cloudwatch_logs if self.logging_info else None
        return logs if logs and logs.enabled else None

    @property
    def has_scram(self) -> bool:
        sasl = self.client_authentication.sasl if self.client_authentication else None
        return bool(sasl and sasl.scram)


class UserValues(Arguments):
    name: Annotated[
        str, matching(r"[\w/+=.@-]{1,400}", "a user's name", "Use letters, digits and `/_+=.@-`.")
    ]
    """Ends the name of the user's secret in AWS."""
    secret: SecretField
    """A Vault secret with just `username` and `password`. It is read whole."""


class MskValues(ClusterArguments, EntryValues):
    OWN = ("defaults", "region", "users")
    IS_CLOSED_IF_NEW = True
    VERBATIM = ("server_properties",)
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("cluster_name", "configuration_info"), SET_BY_MOORINGS
    )

    server_properties: Exact
    """The text of the brokers' configuration."""
    users: tuple[UserValues, ...] = ()
    """Those who may log in with SCRAM."""
    lifecycle: One[Lifecycle] | None = None
    timeouts: One[Timeouts] | None = None
