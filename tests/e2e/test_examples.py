"""The shipped pipelines and manifests, before the programs that can judge them here."""

import re
import shlex
import ssl
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import httpx
import pytest
import typer
import yaml

from moorings.cli import app
from moorings.sandbox.programs import Program
from moorings.settings import Settings, load_settings
from tests.support.kubernetes import kube_apiserver
from tests.support.rig import wait_until

ROOT = Path(__file__).parents[2]
ACTIONLINT = Program("actionlint", "1.7.12", "bin/actionlint")
NEWER_THAN_ACTIONLINT = '^unexpected key "queue" for "concurrency" section'
WORKFLOWS = sorted((*ROOT.glob("examples/github/*.yml"), *ROOT.glob(".github/workflows/*.yml")))
GITLAB = ROOT / "examples/gitlab/moorings.gitlab-ci.yml"
MANIFESTS = sorted(ROOT.glob("examples/kubernetes/*.yaml"))
NAMESPACE = "/api/v1/namespaces/moorings"
COLLECTIONS = {
    "ServiceAccount": "/api/v1/namespaces/moorings/serviceaccounts",
    "ConfigMap": "/api/v1/namespaces/moorings/configmaps",
    "Deployment": "/apis/apps/v1/namespaces/moorings/deployments",
    "Job": "/apis/batch/v1/namespaces/moorings/jobs",
}


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_accepts_the_workflows():
    assert len(WORKFLOWS) == 4
    passes(ACTIONLINT.path(), "-ignore", NEWER_THAN_ACTIONLINT, *WORKFLOWS)


def test_the_gitlab_pipeline_fits_gitlabs_schema():
    passes(sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.gitlab-ci", GITLAB)


@pytest.mark.parametrize("path", [*WORKFLOWS[1:], GITLAB, *MANIFESTS], ids=lambda path: path.name)
def test_each_command_and_setting_in_an_example_exists(path, monkeypatch, tmp_path):
    text, commands = path.read_text(), typer.main.get_command(app).commands
    lines = [
        shlex.split(line, comments=True) for line in re.findall(r"(?:- |run: )moorings (.*)", text)
    ]
    lines += [yaml.safe_load(args) for args in re.findall(r"args: (\[[a-z].*)", text)]
    for name, *options in lines:
        commands[name].make_context(name, options)
    variables = dict(re.findall(r"(MOORINGS_\w+): (.+)", text))
    for name, value in variables.items():
        assert name.removeprefix("MOORINGS_").lower() in Settings.model_fields
        monkeypatch.setenv(name, yaml.safe_load(value))
    monkeypatch.chdir(tmp_path)
    load_settings()
    assert lines or variables


def test_a_real_api_server_accepts_the_manifests_in_a_dry_run(tmp_path):
    manifests = [found for path in MANIFESTS for found in yaml.safe_load_all(path.read_text())]
    assert {manifest["kind"] for manifest in manifests} == COLLECTIONS.keys()
    with kube_apiserver(tmp_path) as server:
        trust = ssl.create_default_context(cadata=server.ca)
        headers = {"Authorization": f"Bearer {server.admin_token}"}
        with httpx.Client(
            base_url=server.url, headers=headers, verify=trust, trust_env=False
        ) as api:

            def dry_run(manifest):
                query = {"dryRun": "All", "fieldValidation": "Strict"}
                return api.post(COLLECTIONS[manifest["kind"]], params=query, json=manifest)

            # With this label, the server warns of a template that the restricted standard refuses.
            labels = {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
            merge = {"Content-Type": "application/merge-patch+json"}
            server.add_namespace("moorings")
            api.patch(NAMESPACE, json=labels, headers=merge).raise_for_status()
            [lax] = (deepcopy(each) for each in manifests if each["kind"] == "Job")
            del lax["spec"]["template"]["spec"]["securityContext"]
            wait_until(lambda: "PodSecurity" in dry_run(lax).headers.get("Warning", ""), 60)

            for manifest in manifests:
                answer = dry_run(manifest)
                assert (answer.status_code, answer.headers.get("Warning")) == (201, None), (
                    answer.text
                )
            assert dry_run(manifests[0] | {"spek": {}}).status_code == 400
