"""What can be told of the image and its manifests without building it."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from moorings.integrations import registry
from moorings.support.files import cache_folder
from tests.support.fleet import Fleet

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
ENV = dict(
    word.split("=") for line in re.findall(r"^ENV (.*)", DOCKERFILE, re.M) for word in line.split()
)
# Of OpenShift's security context constraint restricted-v2.
VOLUME_TYPES = {
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "persistentVolumeClaim"),
    *("projected", "secret"),
}
ASSIGNED_BY_OPENSHIFT = {"runAsUser", "fsGroup", "seLinuxOptions"}

FAKE_PULUMI = """#!/bin/sh
folder="$PULUMI_HOME/plugins/resource-$4-v$5"
mkdir -p "$folder" && echo "$5" > "$folder/pulumi-resource-$4" && chmod -R go= "$folder"
"""


def test_the_engine_has_the_version_of_the_locked_sdk():
    [engine] = re.findall(r"^ARG PULUMI_VERSION=(.*)", DOCKERFILE, re.M)
    assert f"pulumi=={engine}" in (ROOT / "requirements-dev.lock").read_text().split()


def test_each_clouds_plugin_ends_up_on_path_for_any_user(tmp_path):
    """Runs the image's own step below a folder, with a `pulumi` that downloads nothing."""
    [step] = re.findall(r"^RUN (.*plugin install.*)", DOCKERFILE.replace("\\\n", ""), re.M)
    (tmp_path / "opt").mkdir()
    (tmp_path / "pulumi").write_text(FAKE_PULUMI)
    (tmp_path / "pulumi").chmod(0o755)
    path = os.pathsep.join((str(tmp_path), str(Path(sys.executable).parent), os.defpath))
    env = {"PATH": path, "PULUMI_HOME": str(tmp_path / "home")}
    subprocess.run(["sh", "-c", step.replace("/opt/", f"{tmp_path}/opt/")], env=env, check=True)
    found = {
        plugin.name.removeprefix("pulumi-resource-"): plugin.read_text().strip()
        for folder in ENV["PATH"].split(":")
        for plugin in Path(f"{tmp_path}/{folder}").glob("pulumi-resource-*")
        if plugin.stat().st_mode & 0o004 and plugin.parent.stat().st_mode & 0o001
    }
    clouds = registry.selected().clouds
    assert found == {cloud.package: version(f"pulumi-{cloud.package}") for cloud in clouds}


@pytest.mark.parametrize("name", ["deployment", "indexed-job"])
def test_a_pod_keeps_the_rules_of_restricted_v2(name):
    manifest = yaml.safe_load((ROOT / f"examples/kubernetes/{name}.yaml").read_text())
    pod = manifest["spec"]["template"]["spec"]
    assert not {"hostNetwork", "hostPID", "hostIPC"} & pod.keys()
    assert {key for volume in pod["volumes"] for key in volume} - {"name"} <= VOLUME_TYPES
    for container in (*pod["initContainers"], *pod["containers"]):
        context = pod["securityContext"] | container["securityContext"]
        assert not {*ASSIGNED_BY_OPENSHIFT, "privileged"} & context.keys()
        assert context["allowPrivilegeEscalation"] is False
        assert context["capabilities"] == {"drop": ["ALL"]}
        assert context["seccompProfile"] == {"type": "RuntimeDefault"}
        assert not any("hostPort" in port for port in container.get("ports", ()))
        assert "/tmp" in {
            m["mountPath"] for m in container["volumeMounts"] if not m.get("readOnly")
        }


def test_an_apply_works_for_an_unknown_user_id_with_nothing_writable_but_tmp(rig_for, tmp_path):
    fleet = Fleet().account("netops").vpc("db", "netops", "10.50.0.0/16")
    fleet.cluster("alder", "10.1.0.0/16", owner="netops").link("alder", "db", assumeRole=None)
    fleet["alder"]["spec"]["account"] = {"$ref": "/aws/netops.yml"}
    rig, home = rig_for(fleet), tmp_path / "home"
    home.mkdir(mode=0o555)
    env = ENV | {
        "PATH": rig.env["PATH"],
        "HOME": ENV["HOME"].replace("/home/moorings", str(home)),
        "PULUMI_HOME": ENV["PULUMI_HOME"].replace("/tmp", str(rig.tmp)),
        # For the sandbox's own plugin.
        "XDG_CACHE_HOME": str(cache_folder().parent),
    }

    def run(*command, expect=0):
        # In a user namespace our own files stay ours, under another id and without root's rights.
        user = ("--user", "--map-user=1000650000", "--map-group=0")
        return rig.run(*user, *command, program="unshare", env=env, cwd=home, expect=expect)

    run("id", "--user", "--name", expect=1)
    run("touch", "probe", expect=1)
    assert run("moorings", "apply", "--yes", "--format=json").statuses == {"netops": "changed"}
    assert rig.cloud.network()["peerings"] == [("alder-to-db", "alder", "db")]
    assert (rig.published(), [*rig.tmp.rglob("*.log*")]) == (["alder/alder-to-db"], [])
