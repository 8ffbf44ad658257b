"""When a workload counts as rolled out, by the status that its controller writes."""

import pytest

from moorings.clients.kubernetes_rollouts import Rollout

DONE = {"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}
NONE = dict.fromkeys(DONE, 0)
NODES = dict.fromkeys(("desiredNumberScheduled", "currentNumberScheduled"), 2)
NODES |= {"updatedNumberScheduled": 2, "numberAvailable": 2}
REVISIONS = {"currentRevision": "old", "updateRevision": "new"}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
ROLLING = "let it finish"


def rolled_out(time):
    condition = {"reason": "NewReplicationControllerAvailable", "lastUpdateTime": time}
    return DONE | {"conditions": [condition]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "action"),
    [
        ("Deployment", {}, DONE, None),
        ("Deployment", {}, DONE | {"observedGeneration": 1}, ROLLING),
        ("Deployment", {}, DONE | {"updatedReplicas": 1}, ROLLING),
        ("Deployment", {}, DONE | {"replicas": 3}, ROLLING),
        ("Deployment", {}, DONE | {"availableReplicas": 1}, ROLLING),
        ("Deployment", {}, DONE | {"terminatingReplicas": 1}, ROLLING),
        ("Deployment", {"paused": True}, DONE, "resume it"),
        ("Deployment", {"paused": True, "replicas": 0}, NONE | {"observedGeneration": 1}, None),
        ("Deployment", {"replicas": 0}, NONE | {"replicas": 1}, ROLLING),
        ("StatefulSet", {}, DONE | REVISIONS, ROLLING),
        ("StatefulSet", {}, DONE | REVISIONS | {"currentRevision": "new"}, None),
        ("StatefulSet", PARTITION, DONE | {"updatedReplicas": 1}, "set its partition to 0"),
        ("StatefulSet", ON_DELETE, DONE | {"updatedReplicas": 1}, "delete its old pods"),
        ("StatefulSet", ON_DELETE, DONE | REVISIONS, None),
        ("DaemonSet", {}, NODES, None),
        ("DaemonSet", {}, {}, None),
        ("DaemonSet", {}, {"observedGeneration": 0}, ROLLING),
        ("DaemonSet", {}, NODES | {"numberAvailable": 1}, ROLLING),
        ("DaemonSet", ON_DELETE, NODES | {"updatedNumberScheduled": 1}, "delete its old pods"),
        ("DeploymentConfig", {"triggers": [{"type": "ConfigChange"}]}, DONE, None),
        ("DeploymentConfig", {}, DONE | {"updatedReplicas": 0}, ROLLING),
        ("DeploymentConfig", {"triggers": []}, rolled_out("2026-03-01T12:00:00Z"), None),
        (
            "DeploymentConfig",
            {"triggers": []},
            rolled_out("2026-02-01T12:00:00Z"),
            "run `oc rollout latest` on it",
        ),
    ],
)
def test_what_a_workload_still_needs(kind, spec, status, action):
    restarted = {"kubectl.kubernetes.io/restartedAt": "2026-03-01T12:00:00.5+00:00"}
    raw = {
        "metadata": {"generation": 2, "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"replicas": 2, "template": {"metadata": {"annotations": restarted}}} | spec,
        "status": {"observedGeneration": 2} | status,
    }
    lag = Rollout.parse(kind, raw).lag
    assert (lag and lag.action) == action
