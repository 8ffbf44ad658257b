"""The resource types that only an msk entry has."""

from moorings.integrations.aws_resources.removals import Default, Stays
from moorings.integrations.aws_resources.types import CloudType, FindCall, TagCall

CLUSTER = "aws:msk/cluster:Cluster"
CONFIGURATION = "aws:msk/configuration:Configuration"
ASSOCIATION = "aws:msk/scramSecretAssociation:ScramSecretAssociation"

_OFF = {"enabled_in_broker": False}
_LOGS = ("cloudwatch_logs", "firehose", "s3")
_RESTARTS = "restarts its brokers, one at a time"

TYPES = {
    CLUSTER: CloudType(
        "aws_msk_cluster",
        "Kafka cluster",
        "all its topics and their data",
        is_store=True,
        named_by="clusterName",
        find=FindCall(
            "kafka",
            "ListClustersV2",
            "ClusterNameFilter",
            id_at=("ClusterArn",),
            among=("ClusterInfoList", "ClusterName"),
        ),
        tags=TagCall("kafka"),
        reset=(
            *("client_authentication", "encryption_info", "enhanced_monitoring", "logging_info"),
            "open_monitoring",
        ),
        on_removal={
            "client_authentication": Stays(
                "without it, anyone who reaches the brokers could use them",
                "Write the block again, with the ways of logging in that you want.",
            ),
            "logging_info": Default({"broker_logs": {to: {"enabled": False} for to in _LOGS}}),
            "open_monitoring": Default(
                {"prometheus": {"jmx_exporter": _OFF, "node_exporter": _OFF}}
            ),
        },
        update_cautions={
            "kafkaVersion": f"upgrades Kafka for good, and {_RESTARTS}",
            "configurationInfo": f"applies a new configuration, which {_RESTARTS}",
            "clientAuthentication": "changes how clients log in",
            "numberOfBrokerNodes": "moves no partition, and AWS removes only empty brokers",
        },
        only_grows=("brokerNodeGroupInfo.storageInfo.ebsStorageInfo.volumeSize",),
        unseen_by_drift="Kafka clusters' topics, ACLs and policies",
    ),
    CONFIGURATION: CloudType(
        "aws_msk_configuration",
        "Kafka configuration",
        is_created_first=True,
        find=FindCall(
            "kafka", "ListConfigurations", "", id_at=("Arn",), among=("Configurations", "Name")
        ),
        reset=("description",),
    ),
    ASSOCIATION: CloudType("aws_msk_scram_secret_association", "list of users", is_implied=True),
}
