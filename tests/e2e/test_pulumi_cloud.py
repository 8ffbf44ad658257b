"""The real CLI against a stand-in for Pulumi Cloud, and tags on other backends."""

import json
import shutil

import pytest

from tests.support.fleet import Fleet
from tests.support.pulumi_cloud import READER, WRITER, pulumi_cloud

STACK = "vpc-peerings.netops"
PAGE = f"http://console.example.com/acme/moorings/{STACK}"
REQUEST = "https://gitlab.example.com/sre/inventory/-/merge_requests/3"


@pytest.fixture
def rig(rig_for):
    fleet = Fleet().account("netops").vpc("db", "netops", "10.50.0.0/16")
    fleet.cluster("alder", "10.1.0.0/16", owner="netops").link("alder", "db", assumeRole=None)
    fleet["alder"]["spec"]["account"] = {"$ref": "/aws/netops.yml"}
    return rig_for(fleet)


def test_a_stack_lives_in_pulumi_cloud_with_tags_links_and_history(rig):
    with pulumi_cloud() as cloud:
        rig.env |= {
            "MOORINGS_BACKEND": cloud.url,
            "MOORINGS_MERGE_REQUEST_URL": REQUEST,
            "PULUMI_ACCESS_TOKEN": READER,
            "PULUMI_CONSOLE_DOMAIN": "console.example.com",
            "PULUMI_CONFIG_PASSPHRASE": None,
        }
        assert "`org`" in rig.preview(expect=1).said("no_backend")
        rig.env["MOORINGS_ORG"] = "acme"
        assert rig.preview().statuses == {"netops": "changed"}
        assert {method for method, _ in cloud.seen} == {"GET"}
        assert any("organization=acme" in path for _, path in cloud.seen)

        rig.env["PULUMI_ACCESS_TOKEN"] = WRITER
        cloud.seen.clear()
        applied = rig.apply()
        assert sum(path.startswith("/api/user/stacks") for _, path in cloud.seen) == 1
        assert applied.stack("netops")["url"] == f"{PAGE}/updates/1"
        assert len(rig.cloud.links()) == 1
        assert (
            cloud.stacks[STACK].tags.items()
            >= {
                "moorings:merge-request": REQUEST,
                "moorings:plan": applied.json["digest"],
                "moorings:commit": "none",
            }.items()
        )
        assert rig.assert_converged().stack("netops")["engine"] == "none"

        rig.fleet.entry("alder-to-db")["name"] = "renamed"
        assert f"({PAGE})" in rig.save().run("preview", "--format=markdown").out
        rig.cloud.inject({"action": "CreateTags", "status": 400, "code": "InvalidParameterValue"})
        assert rig.apply(expect=1).stack("netops")["url"] == f"{PAGE}/updates/2"

        def history(*options):
            return rig.run("history", "--format=json", *options)

        [failed] = history("--failed").json["updates"]
        assert (failed["url"], failed["items"]) == (f"{PAGE}/updates/2", ["alder-to-db", "renamed"])

        def applied_at(time, **options):
            found = rig.run("status", "--format=json", f"--at={time}", **options).json
            return [link["name"] for link in found["links"]], [u["url"] for u in found["updates"]]

        # The first update is put a day back, and gets the message of a release without deeds.
        first = cloud.stacks[STACK].updates[0]
        first |= {key: first[key] - 86400 for key in ("startTime", "endTime")}
        first["message"] = first["message"].partition("\nItem: ")[0]
        reader = {"PULUMI_ACCESS_TOKEN": READER}
        assert applied_at("12h", env=reader) == (["alder-to-db"], [f"{PAGE}/updates/1"])
        assert any(path.endswith(f"{STACK}/export/1?") for _, path in cloud.seen)
        assert applied_at("2d") == ([], [])
        # An edit of the state is listed as an update too, and must not hide the failed one.
        edit = {"kind": "import", "result": "succeeded", "startTime": 3_000_000_000}
        cloud.stacks[STACK].updates += [edit] * 12
        [summary] = rig.run("stacks", "--format=json").json["stacks"]
        assert summary["last_result"] == "failed"
        later = {"kind": "refresh", "result": "succeeded", "startTime": 4_000_000_000}
        cloud.stacks[STACK].updates += [later | {"version": number} for number in range(3, 63)]
        cloud.stacks[STACK].updates.append(later | {"kind": "update", "version": 63})
        found = history("--connection=db")
        assert [update["version"] for update in found.json["updates"]] == [2, 1]
        assert found.json["updates"][1]["deeds"][0]["op"] == "create"
        assert "1 update did not record" in found.said("unrecorded_items")

        kept = (path for path in rig.sandbox.folder.glob("pulumi-home/**/*") if path.is_file())
        assert not any(b"pul-may" in path.read_bytes() for path in kept)

        cloud.hidden.add(STACK)
        blind = rig.preview(env=rig.read_only_env(), expect=None)
        assert "may be hidden" in blind.said("stack_hidden")
        rig.cloud.inject()
        rig.cloud.forget_calls()
        refused = rig.run("adopt", "--live", "--format=json", expect=1)
        assert "exists, and is hidden" in refused.said("stack_hidden")
        assert rig.cloud.writes() == []

        cloud.refusal = 403
        assert rig.preview(expect=1).statuses == {"netops": "failed"}


def test_a_self_managed_backend_is_tagged_only_by_an_engine_that_can(rig, tmp_path):
    real, wrapper, log = (
        shutil.which("pulumi", path=rig.env["PATH"]),
        tmp_path / "pulumi",
        tmp_path / "tags",
    )
    log.touch()
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = version ] && echo v$CLAIMED && exit\n'
        f'[ "$3" = tag ] && echo "$8" >> {log} && exit\nexec {real} "$@"\n'
    )
    wrapper.chmod(0o755)
    rig.env["PATH"] = f"{tmp_path}:{rig.env['PATH']}"
    rig.apply(env={"CLAIMED": "3.125.0"})
    file = rig.sandbox.folder / f"state/.pulumi/stacks/moorings/{STACK}.pulumi-tags"
    assert (log.read_text(), file.exists()) == ("", False)

    # The SDK would speak a newer engine's protocol, so only the tagging is tried here.
    code = (
        "from moorings.api import *; from moorings.settings import load_settings\n"
        "with opened(load_settings()) as (run, chosen):\n"
        f"  Finder(run, chosen).workspace_of('{STACK}').set_tags({{'a': '-b'}})"
    )
    file.write_text(json.dumps({"version": 1, "tags": {"team": "sre"}}))
    rig.run("-c", code, program="python", env={"CLAIMED": "3.211.0"})
    assert json.loads(file.read_text()) == {"version": 1, "tags": {"team": "sre", "a": "-b"}}
    # A file of a later format is left to the CLI.
    file.write_text(json.dumps({"version": 2}))
    rig.run("-c", code, program="python", env={"CLAIMED": "3.211.0"})
    assert log.read_text() == "a\n"
