"""`doctor` and the plain CLI."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
STACK = "vpc-peerings.shop"


def test_doctor_checks_everything_and_gives_remedies(standing, tmp_path):
    healthy = standing.run("doctor", "--format=json").json["checks"]
    assert {check["subject"] for check in healthy if check["ok"]} == {
        *("programs", "pulumi", "aws plugin", "inventory", "backend", "vault", "state_url"),
        *("account netops", "account shop"),
    }
    standing.fleet["shop"]["uid"] = "999999999999"
    result = standing.save().run("doctor", env={"PULUMI_CONFIG_PASSPHRASE": None}, expect=1)
    assert all(
        part in result.out
        for part in (
            "FAIL backend",
            "Set PULUMI_CONFIG_PASSPHRASE",
            "FAIL account shop",
            "Correct the uid",
            "ok   account netops",
        )
    )

    (tmp_path / "moorings").symlink_to(standing.sandbox.folder / "bin/moorings")
    bare = {"PATH": str(tmp_path), "VAULT_TOKEN": "not-a-token"}
    result = standing.run("doctor", env=bare, expect=1)
    assert all(
        part in result.out for part in ("FAIL pulumi", "Install the Pulumi CLI", "FAIL vault")
    )


def test_the_plain_cli_runs_the_projects_own_program(standing):
    result = standing.run(
        "pulumi", STACK, "--", "preview", "--refresh", "--expect-no-changes", "--json", cwd=ROOT
    )
    assert set(result.json["changeSummary"]) == {"same"}
    assert not list(ROOT.glob("Pulumi.*.yaml"))


def test_the_plain_cli_sees_an_edit_from_any_folder(standing):
    standing.fleet.entry("cedar-to-orders")["manageRoutes"] = False
    result = standing.save().run("pulumi", STACK, "--", "preview", "--json")
    assert [
        s["urn"] for s in result.json["steps"] if s["op"] == "delete" and "route:Route" in s["urn"]
    ]


def test_the_plain_cli_keeps_exports_and_exit_codes_and_needs_consent_to_write(standing, tmp_path):
    standing.run("pulumi", STACK, "--", "stack", "export", "--file", "backup.json", cwd=tmp_path)
    exported = json.loads((tmp_path / "backup.json").read_text())["deployment"]["resources"]
    assert standing.cloud.link_id("cedar-to-orders") in {
        resource.get("id") for resource in exported
    }
    absent = ("stack", "output", "destroy", "--stack", f"organization/moorings/{STACK}")
    # Engines differ in the code.
    own_code = standing.run(*absent, program="pulumi", expect=None).code
    assert "'destroy'" in standing.run("pulumi", STACK, "--", *absent, expect=own_code).err
    [link] = [r["urn"] for r in exported if r["type"].endswith(":VpcPeeringConnection")]
    for command in (
        ("destroy", "--yes"),
        ("--color", "never", "state", "delete", link, "--target-dependents", "--yes"),
        ("stack", "remove", "--force", "--yes"),
    ):
        assert "--enable-deletion" in standing.run("pulumi", STACK, "--", *command, expect=3).err
    assert (
        f"Did you mean `{STACK}`"
        in standing.run("pulumi", "vpc-peerings.shoq", "--", "stack", expect=1).err
    )
