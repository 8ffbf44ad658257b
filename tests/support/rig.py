"""A sandbox with the real `moorings` command in it, and independent ways to look at the result."""

import contextlib
import json
import re
import subprocess
import time
from dataclasses import dataclass

import httpx
import psutil

from moorings.sandbox.session import open_sandbox
from tests.support import forks
from tests.support.cloud import POLICIES, Cloud

TIMEOUT = 900
OUTPUTS = "moorings/terraform-vpc-peerings"


@dataclass
class Result:
    code: int
    out: str
    err: str

    def __str__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def statuses(self):
        return {stack["account"]: stack["status"] for stack in self.json["stacks"]}

    @property
    def changes(self):
        """Sorted pairs of an operation and a type's short name."""
        found = (change for stack in self.json["stacks"] for change in stack["changes"])
        return sorted((change["op"], change["type"].rpartition(":")[2]) for change in found)

    @property
    def codes(self):
        return {error["code"] for error in self.json["errors"]}

    @property
    def warnings(self):
        return {warning["code"] for warning in self.json["warnings"]}

    def stack(self, account):
        [stack] = [stack for stack in self.json["stacks"] if stack["account"] == account]
        return stack

    def stack_drift(self, account):
        [stack] = [stack for stack in self.json["stacks"] if stack["name"].endswith(f".{account}")]
        return stack["drift"]

    def said(self, code):
        """All that the errors and warnings with this code say."""
        found = [p for p in (*self.json["errors"], *self.json["warnings"]) if p["code"] == code]
        assert found, str(self)
        return " ".join(f"{problem['message']} {problem['remedy']}" for problem in found)


class Rig:
    def __init__(self, sandbox, world, fleet=None):
        self.sandbox = sandbox
        self.fleet = fleet
        self.cloud = Cloud(sandbox.built.aws_url, world, sandbox.built.ids)
        self.cwd = sandbox.folder / "work"
        self.tmp = sandbox.folder / "tmp"
        self.cwd.mkdir()
        self.tmp.mkdir()
        # The emulator has been forked by now. Of the commands, only those of `run` may be.
        sandbox.env.pop(forks.SERVERS, None)
        self.env = sandbox.env | {"TMPDIR": str(self.tmp), "MOORINGS_ATTEMPTS": "2"}
        self._usual_env = dict(self.env)
        self.transcript = []
        self.vault = httpx.Client(
            base_url=f"{self.env['VAULT_ADDR']}/v1/",
            headers={"X-Vault-Token": self.env["VAULT_TOKEN"]},
            trust_env=False,
            timeout=60,
        )

    def save(self):
        """Write `fleet`, as edited, to the inventory."""
        if "/ocm.yml" in self.fleet.files and self.fleet.world["ocm"]["clusters"]:
            url = self.sandbox.built.ocm_url
            self.fleet.files["/ocm.yml"] |= {"url": url, "accessTokenUrl": f"{url}/token"}
        self.fleet.write_inventory(self.sandbox.inventory, self.cloud.ids)
        return self

    def file(self, identity):
        return self.sandbox.inventory / f"data{identity}"

    def start(self, *arguments, env=None, program="moorings", **options):
        """As a real tree of processes, which a test may signal, kill or measure."""
        merged = self._env_with(env)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.cwd, **pipes, **options}
        return subprocess.Popen([program, *arguments], env=merged, text=True, **options)

    def finish(self, process, expect=0, timeout=TIMEOUT):
        out, err = process.communicate(timeout=timeout)
        result = Result(process.returncode, out, err)
        self.transcript.append(str(result))
        assert expect is None or result.code == expect, str(result)
        assert "Traceback" not in err, str(result)
        assert "internal_error" not in out + err, str(result)
        return result

    def run(self, *arguments, expect=0, env=None, **options):
        """To its end, and in forks of warm servers where that makes no difference."""
        if options.keys() <= {"cwd", "program", "stdin", "stdout", "stderr"}:
            env = (env or {}) | forks.forking(self._env_with(env), self._usual_env)
        return self.finish(self.start(*arguments, env=env, **options), expect)

    def _env_with(self, changes):
        merged = self.env | (changes or {})
        return {name: value for name, value in merged.items() if value is not None}

    def preview(self, *arguments, **options):
        return self.run("preview", "--format=json", *arguments, **options)

    def apply(self, *arguments, **options):
        return self.run("apply", "--yes", "--format=json", *arguments, **options)

    def assert_converged(self, *arguments, **options):
        result = self.preview("--detailed-exitcode", *arguments, **options)
        assert set(result.statuses.values()) == {"unchanged"}, str(result)
        return result

    def state(self, account="netops"):
        """The folder backend's own file."""
        path = self.sandbox.folder / f"state/.pulumi/stacks/moorings/vpc-peerings.{account}.json"
        return deployment_in(path.read_text())

    def backend_files(self):
        files = (path for path in (self.sandbox.folder / "state").rglob("*") if path.is_file())
        return {str(path): path.read_bytes() for path in files}

    def locks(self):
        return [name for name in self.backend_files() if "/locks/" in name]

    def secret(self, path):
        """The newest version below the output path, with its metadata. None if it never existed."""
        return self.vault.get(f"outputs/data/{OUTPUTS}/{path}").json().get("data")

    def published(self, folder=f"{OUTPUTS}/"):
        """The paths of all outputs that can be read."""
        listing = self.vault.request("LIST", f"outputs/metadata/{folder}").json()
        found = []
        for key in listing.get("data", {}).get("keys", []):
            if key.endswith("/"):
                found += self.published(folder + key)
            elif self.vault.get(f"outputs/data/{folder}{key}").is_success:
                found.append(f"{folder}{key}".removeprefix(f"{OUTPUTS}/"))
        return found

    def token_with(self, policy):
        """A Vault token that has only this one of our example policies."""
        rules = (POLICIES / f"{policy}.hcl").read_text()
        self.vault.post(f"sys/policies/acl/{policy}", json={"policy": rules}).raise_for_status()
        reply = self.vault.post("auth/token/create", json={"policies": [policy]})
        return reply.json()["auth"]["client_token"]

    def read_only_env(self):
        """Other keys for each account, and a Vault token that cannot read the inventory's."""
        for account in self.sandbox.built.keys:
            key = self.cloud.client("sts", account).assume_role(
                RoleArn=f"arn:aws:iam::{self.fleet.uid(account)}:role/reader",
                RoleSessionName="reader",
            )["Credentials"]
            data = {
                "aws_access_key_id": key["AccessKeyId"],
                "aws_secret_access_key": key["SecretAccessKey"],
                "aws_session_token": key["SessionToken"],
            }
            self.vault.post(f"secrets/data/aws-read-only/{account}", json={"data": data})
        return {
            "VAULT_TOKEN": self.token_with("vault-preview"),
            "MOORINGS_READ_ONLY_LOGINS": '{"*": {"secret": "secrets/aws-read-only/{account}"}}',
            "MOORINGS_READ_ONLY_ROLES": '{"*": "viewer-of-{role}"}',
            "MOORINGS_ALLOWED_HOSTS": "none",
            "MOORINGS_ALLOWED_VAULT_PATHS": "secrets/aws",
            "PULUMI_CONFIG_PASSPHRASE": None,
        }

    def rotate_keys(self, account):
        iam = self.cloud.client("iam", account)
        new = iam.create_access_key(UserName="terraform")["AccessKey"]
        old = self.sandbox.built.keys[account]["aws_access_key_id"]
        iam.delete_access_key(UserName="terraform", AccessKeyId=old)
        keys = {
            "aws_access_key_id": new["AccessKeyId"],
            "aws_secret_access_key": new["SecretAccessKey"],
        }
        self.vault.post(f"secrets/data/aws/{account}", json={"data": keys}).raise_for_status()

    def await_call(self, process, action, times=1):
        """Until the emulator has received the call, which a fault may then hold back."""
        wait_until(
            lambda: (
                sum(call["action"] == action for call in self.cloud.calls()) >= times
                or process.poll() is not None
            )
        )
        assert process.poll() is None, str(self.finish(process, None))

    def kill_and_repair(self, stack, action, *arguments, times=1):
        """Kills an apply when a call that matches has taken effect, before its answer comes."""
        self.cloud.forget_calls()
        passed = [{"action": action, "times": times - 1}] if times > 1 else []
        self.cloud.inject(*passed, {"action": action, "delay": 60, "times": 1})
        process = self.start("apply", "--yes", *arguments)
        while sum(bool(re.search(action, c["action"])) for c in self.cloud.calls()) < times:
            assert process.poll() is None, str(self.finish(process, None))
            time.sleep(0.3)
        self.kill_tree(process)
        self.cloud.inject()
        self.run("pulumi", stack, "--enable-deletion", "--", "cancel", "--yes")
        told = self.run("repair", stack).out
        assert not re.search("could not be looked up|not known to be", " ".join(told.split())), told
        return told

    def kill_tree(self, process):
        """SIGKILL for the command and all that it started, as when a CI runner is thrown away."""
        family = family_of(process)
        for action in ("suspend", "kill"):
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    getattr(member, action)()
        process.communicate()
        wait_until(lambda: not any(map(is_alive, family)))


def deployment_in(checkpoint):
    """An import writes the key with a capital."""
    content = json.loads(checkpoint)["checkpoint"]
    return content.get("latest") or content["Latest"]


def family_of(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


@contextlib.contextmanager
def open_rig(case, fleet=None):
    """For the case in the folder, which is written first if a fleet is given."""
    if fleet:
        fleet.write_case(case)
    with open_sandbox(case, forks.python()) as sandbox:
        rig = Rig(sandbox, json.loads((case / "world.json").read_text()), fleet)
        with contextlib.closing(rig.vault):
            yield rig
