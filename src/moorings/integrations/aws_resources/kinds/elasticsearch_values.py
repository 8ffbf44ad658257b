"""What files may say about an elasticsearch entry."""

from typing import Annotated, Any, Literal

from pydantic import Field

from moorings.integrations.aws_resources.arguments import Arguments, EntryValues, Many
from moorings.inventory.models import SecretField
from moorings.inventory.values import Text, matching

DOMAIN_NAME = r"[a-z][a-z0-9-]{2,27}"

LogType = Literal["INDEX_SLOW_LOGS", "SEARCH_SLOW_LOGS", "ES_APPLICATION_LOGS"]
DomainName = Annotated[
    str,
    matching(
        DOMAIN_NAME,
        "a domain's name",
        "Use 3 to 28 of a-z, 0-9 and `-`, and start with a letter.",
    ),
]

_SMALLEST = "t2.small.elasticsearch"


class Encryption(Arguments):
    enabled: bool = True


class ColdStorage(Arguments):
    enabled: bool = False


class Zones(Arguments):
    availability_zone_count: int = 3
    """2 or 3."""


class Volumes(Arguments):
    ebs_enabled: bool = True
    volume_size: int | None = None
    """In GiB for each node. It is required with `ebs_enabled`."""
    volume_type: Literal["standard", "gp2", "gp3", "io1"] = "gp2"
    iops: int | None = None
    """Only for gp3 and io1. Unset or 0, AWS chooses."""

    def inputs(self) -> dict[str, Any]:
        if not self.ebs_enabled:
            return {"ebs_enabled": False}
        return self.but(iops=self.iops or None).model_dump(mode="json")


class Nodes(Arguments):
    instance_type: Text = _SMALLEST
    instance_count: int = 3
    dedicated_master_enabled: bool = True
    dedicated_master_type: Text = _SMALLEST
    dedicated_master_count: int = 3
    zone_awareness_enabled: bool = True
    zone_awareness_config: Zones = Field(default_factory=Zones)
    warm_enabled: bool = False
    warm_type: Text = "ultrawarm1.medium.elasticsearch"
    warm_count: int = 2
    cold_storage_options: ColdStorage = Field(default_factory=ColdStorage)
    """It needs dedicated masters and warm nodes."""

    @property
    def zones(self) -> int:
        is_aware = self.zone_awareness_enabled
        return self.zone_awareness_config.availability_zone_count if is_aware else 1

    def inputs(self) -> dict[str, Any]:
        """Leaves out the details of what is off. Old versions refuse any word of cold storage."""
        is_on = {
            "dedicated_master_": self.dedicated_master_enabled,
            "zone_awareness_config": self.zone_awareness_enabled,
            "warm_": self.warm_enabled,
            "cold_storage_options": self.cold_storage_options.enabled,
        }
        off = tuple(prefix for prefix, on in is_on.items() if not on)
        return {name: value for name, value in super().inputs().items() if not name.startswith(off)}


class Endpoint(Arguments):
    enforce_https: bool = True
    tls_security_policy: Text | None = None
    """Unset, a new domain gets `Policy-Min-TLS-1-0-2019-07`, and any other keeps its own."""


class Snapshots(Arguments):
    automated_snapshot_start_hour: int = 23


class Network(Arguments):
    subnet_ids: Many[Text]
    """One for each availability zone."""
    security_group_ids: Many[Text] | None = None
    """Unset, a new domain gets the VPC's default group."""


class Auth(Arguments):
    admin_user_arn: Text | None = None
    """The IAM user or role that is the master user."""
    admin_user_credentials: SecretField | None = None
    """A Vault secret with `master_user_name` and `master_user_password`, for a login."""


class OldMasterUser(Arguments):
    master_user_secret: SecretField


class OldAuth(Arguments):
    enabled: bool
    internal_user_database_enabled: bool = False
    master_user_options: OldMasterUser | None = None


class DomainArguments(Arguments):
    elasticsearch_version: Text | None = None
    """Such as `'7.10'` or `OpenSearch_2.11`. A new domain needs it."""
    vpc_options: Network
    cluster_config: Nodes = Field(default_factory=Nodes)
    ebs_options: Volumes | None = None
    encrypt_at_rest: Encryption = Field(default_factory=Encryption)
    node_to_node_encryption: Encryption = Field(default_factory=Encryption)
    domain_endpoint_options: Endpoint = Field(default_factory=Endpoint)
    snapshot_options: Snapshots = Field(default_factory=Snapshots)
    advanced_options: dict[str, str] | None = None
    """Settings of the engine, such as `indices.query.bool.max_clause_count`."""

    def inputs(self) -> dict[str, Any]:
        volumes = {"ebs_options": self.ebs_options.inputs()} if self.ebs_options else {}
        return super().inputs() | {"cluster_config": self.cluster_config.inputs(), **volumes}


class ElasticsearchValues(EntryValues, DomainArguments):
    OWN = ("defaults", "region", "publish_log_types")
    IS_CLOSED_IF_NEW = True

    identifier: DomainName
    publish_log_types: Many[LogType] = ()
    """Each gets a log group, to which the domain sends these logs."""
    auth: Auth | None = None
    """Turns fine-grained access control on. Give one of its two keys."""
    advanced_security_options: OldAuth | None = None
    """The older form of `auth`. It is read only without that."""
