"""MSK's provisioned clusters, configurations and SCRAM users. It takes the place of moto's.

Every operation ends at once, where AWS takes up to hours.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from moto.kafka import urls
from moto.kafka.responses import KafkaResponse
from moto.secretsmanager.models import secretsmanager_backends
from moto.utilities.utils import get_partition

Json = dict[str, Any]

_BROKER_PORTS = {"Tls": 9094, "SaslScram": 9096, "SaslIam": 9098}


class _Refused(Exception):
    """Has the status, the error's code and a message."""


def _bad(message: str) -> _Refused:
    return _Refused(400, "BadRequestException", message)


@dataclass
class _Region:
    clusters: dict[str, Json] = field(default_factory=dict)
    configurations: dict[str, Json] = field(default_factory=dict)
    revisions: dict[str, list[Json]] = field(default_factory=dict)
    secrets: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


_regions: dict[tuple[str, str], _Region] = defaultdict(_Region)


def complete_kafka() -> None:
    urls.url_paths.clear()
    urls.url_paths["{0}/(?P<path>.+)$"] = KafkaResponse.dispatch
    KafkaResponse.call_action = _answer  # type: ignore[method-assign,assignment]


def _answer(response: Any) -> tuple[int, dict[str, str], str]:
    headers = {"Content-Type": "application/json"}
    try:
        if (handler := _ACTIONS.get(response._get_action())) is None:
            raise _Refused(400, "BadRequestException", "The sandbox lacks this call.")
        return 200, headers, json.dumps(handler(_Call(response)) or {})
    except _Refused as refused:
        status, code, message = refused.args
        return status, headers | {"X-Amzn-ErrorType": code}, json.dumps({"message": message})


class _Call:
    def __init__(self, response: Any) -> None:
        self.account, self.region = response.current_account, response.region
        self.here = _regions[self.account, self.region]
        self.body: Json = json.loads(response.body or "{}")
        self.query: dict[str, list[str]] = response.querystring
        self.path = {name.lower(): unquote(value) for name, value in response.uri_match.items()}
        self.arn = next((value for name, value in self.path.items() if "arn" in name), "")

    def new_arn(self, kind: str, name: str) -> str:
        place = f"{get_partition(self.region)}:kafka:{self.region}:{self.account}"
        return f"arn:{place}:{kind}/{name}/{uuid.uuid4()}-1"

    @property
    def cluster(self) -> Json:
        if self.arn not in self.here.clusters:
            raise _Refused(404, "NotFoundException", "The requested resource doesn't exist.")
        return self.here.clusters[self.arn]

    @property
    def configuration(self) -> Json:
        if self.arn not in self.here.configurations:
            raise _bad("Configuration ARN does not exist.")
        return self.here.configurations[self.arn]


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _create_cluster(call: _Call) -> Json:
    asked, name = dict(call.body), call.body["clusterName"]
    if any(one["clusterName"] == name for one in call.here.clusters.values()):
        raise _Refused(409, "ConflictException", "A cluster with this name already exists.")
    nodes = ",".join(f"z-{n}.{name}.kafka.invalid:{{0}}" for n in (1, 2, 3))
    cluster: Json = {
        "clusterArn": call.new_arn("cluster", name),
        "creationTime": _now(),
        "currentVersion": uuid.uuid4().hex,
        "state": "ACTIVE",
        "tags": {},
        "storageMode": "LOCAL",
        "enhancedMonitoring": "DEFAULT",
        "encryptionInfo": {"encryptionInTransit": {"clientBroker": "TLS", "inCluster": True}},
        "currentBrokerSoftwareInfo": {"kafkaVersion": asked.pop("kafkaVersion")},
        "zookeeperConnectString": nodes.format(2181),
        "zookeeperConnectStringTls": nodes.format(2182),
    }
    _configure(call, cluster, asked.pop("configurationInfo", None))
    call.here.clusters[cluster["clusterArn"]] = cluster | asked
    return {"clusterArn": cluster["clusterArn"], "clusterName": name, "state": "CREATING"}


def _configure(call: _Call, cluster: Json, named: Json | None) -> None:
    if named:
        if not 0 < named["revision"] <= len(call.here.revisions.get(named["arn"], ())):
            raise _bad("The configuration or its revision does not exist.")
        software = {"configurationArn": named["arn"], "configurationRevision": named["revision"]}
        cluster["currentBrokerSoftwareInfo"] |= software


def _as_v2(cluster: Json) -> Json:
    own = ("clusterArn", "clusterName", "creationTime", "currentVersion", "state", "tags")
    return {key: cluster[key] for key in own} | {
        "clusterType": "PROVISIONED",
        "provisioned": {key: value for key, value in cluster.items() if key not in own},
    }


def _list_clusters(call: _Call) -> Json:
    [prefix] = call.query.get("clusterNameFilter", [""])
    found = (c for c in call.here.clusters.values() if c["clusterName"].startswith(prefix))
    return {"clusterInfoList": [*map(_as_v2, found)]}


def _brokers(call: _Call) -> Json:
    cluster = call.cluster
    sasl = cluster.get("clientAuthentication", {}).get("sasl", {})
    modes = [f"Sasl{way.title()}" for way, one in sasl.items() if one.get("enabled")] or ["Tls"]
    hosts = [f"b-{n}.{cluster['clusterName']}.kafka.invalid" for n in (1, 2, 3)]
    return {
        f"bootstrapBrokerString{mode}": ",".join(f"{h}:{_BROKER_PORTS[mode]}" for h in hosts)
        for mode in modes
    }


def _update(call: _Call) -> Json:
    """Answers each of the calls that change a cluster. Their parameters do not overlap."""
    cluster, asked = call.cluster, dict(call.body)
    if asked.pop("currentVersion") != cluster["currentVersion"]:
        raise _bad("The version of the cluster is not the current one.")
    brokers = cluster["brokerNodeGroupInfo"]
    for volume in asked.pop("targetBrokerEBSVolumeInfo", ()):
        storage = brokers["storageInfo"]["ebsStorageInfo"]
        if volume["volumeSizeGB"] < storage["volumeSize"]:
            raise _bad("The storage of a broker cannot shrink.")
        storage["volumeSize"] = volume["volumeSizeGB"]
    _configure(call, cluster, asked.pop("configurationInfo", None))
    for parameter, block, key in (
        ("targetKafkaVersion", cluster["currentBrokerSoftwareInfo"], "kafkaVersion"),
        ("targetInstanceType", brokers, "instanceType"),
        ("targetNumberOfBrokerNodes", cluster, "numberOfBrokerNodes"),
    ):
        block[key] = asked.pop(parameter, block[key])
    cluster |= asked | {"currentVersion": uuid.uuid4().hex}
    operation = call.new_arn("cluster-operation", cluster["clusterName"])
    return {"clusterArn": call.arn, "clusterOperationArn": operation}


def _delete_cluster(call: _Call) -> Json:
    del call.here.clusters[call.cluster["clusterArn"]]
    return {"clusterArn": call.arn, "state": "DELETING"}


def _untag(call: _Call) -> None:
    for key in call.query["tagKeys"]:
        call.cluster["tags"].pop(key, None)


def _create_configuration(call: _Call) -> Json:
    name = call.body["name"]
    if any(one["name"] == name for one in call.here.configurations.values()):
        raise _Refused(409, "ConflictException", "A resource with this name already exists.")
    call.arn = call.new_arn("configuration", name)
    call.here.configurations[call.arn] = {
        "arn": call.arn,
        "name": name,
        "creationTime": _now(),
        "kafkaVersions": call.body.get("kafkaVersions", []),
        "state": "ACTIVE",
    }
    return _revise(call)


def _revise(call: _Call) -> Json:
    configuration, revisions = call.configuration, call.here.revisions.setdefault(call.arn, [])
    latest = {"revision": len(revisions) + 1, "creationTime": _now()}
    latest["description"] = call.body.get("description", "")
    revisions.append(latest | {"arn": call.arn, "serverProperties": call.body["serverProperties"]})
    configuration["latestRevision"] = latest
    return configuration


def _delete_configuration(call: _Call) -> Json:
    arn, clusters = call.configuration["arn"], call.here.clusters.values()
    if any(one["currentBrokerSoftwareInfo"].get("configurationArn") == arn for one in clusters):
        raise _bad("Configuration is in use by one or more clusters.")
    del call.here.configurations[arn], call.here.revisions[arn]
    return {"arn": arn, "state": "DELETING"}


def _secrets(call: _Call) -> list[str]:
    return call.here.secrets[call.cluster["clusterArn"]]


def _associate(call: _Call) -> Json:
    """Takes only a secret with the prefix, a value, and a key of the customer's."""
    known, refused = secretsmanager_backends[call.account][call.region].secrets, []
    for arn in call.body["secretArnList"]:
        secret: Any = next((one for one in known.values() if one.arn == arn), None)
        if (
            secret
            and secret.name.startswith("AmazonMSK_")
            and secret.kms_key_id
            and secret.versions
        ):
            _secrets(call).append(arn)
        else:
            message = "The provided secret is invalid."
            refused.append({"secretArn": arn, "errorCode": "400", "errorMessage": message})
    return {"clusterArn": call.arn, "unprocessedScramSecrets": refused}


def _disassociate(call: _Call) -> Json:
    _secrets(call)[:] = [arn for arn in _secrets(call) if arn not in call.body["secretArnList"]]
    return {"clusterArn": call.arn, "unprocessedScramSecrets": []}


_UPDATES = (
    *("BrokerCount", "BrokerStorage", "BrokerType", "ClusterConfiguration"),
    *("ClusterKafkaVersion", "Monitoring", "Security"),
)
_ACTIONS: dict[str, Callable[[_Call], Json | None]] = {
    "CreateCluster": _create_cluster,
    "DescribeCluster": lambda call: {"clusterInfo": call.cluster},
    "DescribeClusterV2": lambda call: {"clusterInfo": _as_v2(call.cluster)},
    "ListClustersV2": _list_clusters,
    "GetBootstrapBrokers": _brokers,
    **{f"Update{what}": _update for what in _UPDATES},
    "DescribeClusterOperation": lambda call: {
        "clusterOperationInfo": {"operationArn": call.arn, "operationState": "UPDATE_COMPLETE"}
    },
    "DeleteCluster": _delete_cluster,
    "ListTagsForResource": lambda call: {"tags": call.cluster["tags"]},
    "TagResource": lambda call: call.cluster["tags"].update(call.body["tags"]),
    "UntagResource": _untag,
    "CreateConfiguration": _create_configuration,
    "UpdateConfiguration": _revise,
    "DescribeConfiguration": lambda call: call.configuration,
    "DescribeConfigurationRevision": lambda call: call.here.revisions[call.configuration["arn"]][
        int(call.path["revision"]) - 1
    ],
    "ListConfigurations": lambda call: {"configurations": [*call.here.configurations.values()]},
    "DeleteConfiguration": _delete_configuration,
    "BatchAssociateScramSecret": _associate,
    "BatchDisassociateScramSecret": _disassociate,
    "ListScramSecrets": lambda call: {"secretArnList": _secrets(call)},
}
