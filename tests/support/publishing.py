"""The real publish stage and ledger, with a stack held in memory in place of the engine."""

import base64
import json
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace
from typing import ClassVar

import yaml

from moorings.context import Context
from moorings.contract.credentials import Carrier, OldCredential, Rotation
from moorings.contract.desired import Desired
from moorings.contract.integration import Integration
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey, Scope
from moorings.contract.names import ITEM_TYPE, LEDGER_NAME, LEDGER_TYPE, STACK_TYPE, urn
from moorings.contract.plan import Change, ItemPlan
from moorings.contract.state import StackState, record_inputs
from moorings.engine.automation.backend import Backend
from moorings.engine.planning.isolation import Restraints
from moorings.engine.planning.outputs import Publishing
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.prepare import prepare
from moorings.engine.planning.rotations import hold_back_undeliverable
from moorings.engine.providers import rebind
from moorings.inventory.identity import Identity, Login
from moorings.problems import Failure, Origin, Problem
from moorings.publish.target import SecretTarget
from moorings.settings import Settings

DATABASE = "aws:rds/instance:Instance"
SCOPE = Scope("1", Identity(login=Login(account="a", uid="1", region="us-east-1")), "us-east-1")


class Database(Item):
    """Publishes the outputs of its one resource."""

    FORMAT_VERSION = 1
    NOUNS: ClassVar = {DATABASE: "database"}

    target: SecretTarget
    keys: tuple[str, ...]

    key = summary = property(lambda self: self.name)
    destination = property(lambda self: self.target)
    output_path = property(lambda self: f"terraform-resources/{self.target.place}")

    def _for_the_engine(self, *_):
        raise AssertionError("the publish stage has no use for this")

    addresses = declare = _for_the_engine

    def resources(self):
        return {ResourceKey(DATABASE, self.name): SCOPE}

    def outputs(self, resources):
        found = resources.get(ResourceKey(DATABASE, self.name))
        return {key: found and found.output(key) for key in self.keys}


class Databases(Integration):
    name, old_name, code = "aws-resources", "terraform-resources", ()
    item_type = Database
    accounts = desire = Database._for_the_engine


def sealed(value):
    """As `pulumi stack export --show-secrets` gives a secret."""
    signature = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
    return signature | {"plaintext": json.dumps(value)}


class Account:
    """One stack. `declare` and `remove` stand for edits of the inventory and of the cloud."""

    def __init__(self, name, inventory, namespace, **settings):
        self.name = name
        self.namespace = namespace
        self.settings = {"inventory": inventory, "attempts": 1, **settings}
        self.state = StackState(f"aws-resources.{name}", Database, None)
        self.desired = Desired()
        self.active_keys = {}
        self.claims = []
        self._outputs = {}
        self._resets = {}

    def declare(self, key, values, **target):
        self.remove(key)
        place = {"cluster": "alder", "namespace": self.namespace, "name": key}
        owner = {"owner": "terraform_resources", "owner_version": "0.5.5"}
        secret = SecretTarget(**place | owner | target)
        item = Database(name=key, file="data/shop.yml", target=secret, keys=tuple(values))
        self.desired.items.append(item)
        self._outputs[key] = {k: sealed(v) if "password" in k else v for k, v in values.items()}

    def remove(self, key):
        self.desired.items = [item for item in self.desired.items if item.key != key]

    def reset(self, key, values):
        """The cloud gets these values in the first apply that does not hold them back."""
        self._resets[key] = values

    def in_cloud(self, key, name="db.password"):
        return self.state.cloud[ResourceKey(DATABASE, key)].output(name)

    def list_key(self, key_id, item, replaced_at=None):
        """It stays in `active_keys` until a run deactivates it."""
        replaced_at = replaced_at or datetime.now(UTC).replace(microsecond=0)
        deactivate = partial(self.active_keys.pop, key_id)
        self.active_keys[key_id] = OldCredential(
            key_id, f"key {key_id}", Origin("data/account.yml"), item, replaced_at, deactivate
        )

    def preview(self, *changes, to_apply=False, **settings):
        context, run = self._begin(settings, to_apply)
        name = changes[0].name if changes else ""
        run = run.with_plan(items=(ItemPlan("update", name, "", changes),))
        return Publishing(context, [run]).preview(run, to_apply=to_apply).plan

    def apply(self, at_the_prompt=lambda: None, **settings):
        context, run = self._begin(settings, to_apply=True)
        run = Publishing(context, [run]).preview(run, to_apply=True)
        assert run.may_proceed
        for key in self._resets.keys() - run.desired.frozen:
            self._outputs[key] = self._resets.pop(key)
        if not context.settings.light:
            self.state = self._state_after(run.prepared.program)
            run = replace(run, state=self.state)
        at_the_prompt()
        return run.attempt(Publishing(context, [run]).publish).plan

    def fail_to_apply(self, unfinished):
        """The engine makes every change, but leaves the resource of this item half made."""
        context, run = self._begin({})
        resources = self._state_after(run.prepared.program).raw_resources
        for raw in (raw for raw in resources if raw.get("id") == unfinished):
            raw["initErrors"] = ["quota"]
        self.state = self.state.edited(resources)
        done = Change("update", DATABASE, "any", "database")
        run = run.with_plan(items=(ItemPlan("update", "", "", (done,)),))
        run = run.with_problems([Problem("engine_failed", "quota")])
        return run.attempt(Publishing(context, [run]).salvage).plan

    def prepared(self):
        return self._begin({})[1].prepared

    def _begin(self, settings, to_apply=False):
        context = Context(Settings(**self.settings | settings))
        context.aws = SimpleNamespace(keys=lambda identity: None)
        integration = Databases()
        integration.claims = lambda inventory: self.claims
        stack = SimpleNamespace(
            name=self.state.name,
            account_name=self.name,
            account=None,
            context=context,
            integration=integration,
            state=self.state,
            store=self._store,
            current_scopes=list,
            read_again=lambda: self.state,
            changed_meanwhile=lambda: Failure.of("state_changed", "overtaken"),
            workspace=SimpleNamespace(
                run=SimpleNamespace(context=context), backend=Backend("file:///unused"), allow=list
            ),
        )
        desired = deepcopy(self.desired)
        desired.old_credentials = lambda state, keys: [
            old for old in self.active_keys.values() if old.item in keys
        ]
        desired.rotations = [
            Rotation(
                f"the password of {item.key}",
                Origin(item.file),
                [Carrier(item, self._resets[item.key])],
                partial(self._hold_back, desired, item),
            )
            for item in desired.items
            if item.key in self._resets
        ]
        hold_back_undeliverable(stack, desired, Restraints(), to_apply=to_apply)
        return context, Planned.empty(stack, desired, prepare(stack, desired), desired.problems)

    def _hold_back(self, desired, item):
        desired.items[desired.items.index(item)] = self.state.items[item.key]
        desired.frozen.add(item.key)

    def _store(self, expected, wanted):
        assert expected is self.state
        self.state = wanted
        return wanted

    def _state_after(self, program):
        def entry(kind, name, **fields):
            return {"urn": urn(self.state.name, kind, name), "type": kind, **fields}

        ledger = entry(LEDGER_TYPE, LEDGER_NAME, inputs=record_inputs(program.ledger, 1))
        resources = [entry(STACK_TYPE, self.state.name), ledger]
        for item in program.items:
            record = entry(ITEM_TYPE, item.key, inputs=record_inputs(item, 1))
            made = {"custom": True, "id": item.key, "outputs": self._outputs[item.key]}
            resources += [record, entry(DATABASE, item.key, parent=record["urn"], **made)]
        cloud = [raw["urn"] for raw in resources if raw.get("custom")]
        bound = {name: provider for name in cloud for provider in program.providers.values()}
        return rebind(self.state.edited(resources), bound)


class Inside:
    """One namespace, through plain HTTP as the administrator."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self._secrets = f"/api/v1/namespaces/{name}/secrets"

    def secrets(self):
        listed = self.server.call("GET", self._secrets).raise_for_status().json()["items"]
        return {secret["metadata"]["name"]: secret for secret in listed}

    def data(self, name):
        data = self.secrets()[name]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def annotations(self, name):
        return self.secrets()[name]["metadata"]["annotations"]

    def put(self, name, data, annotations=None, manager="someone", metadata=None, **fields):
        metadata = {"name": name, "annotations": annotations, **(metadata or {})}
        body = {"metadata": metadata, "stringData": data, **fields}
        params = {"fieldManager": manager}
        self.server.call("POST", self._secrets, json=body, params=params).raise_for_status()

    def edit(self, name, patch, manager="someone"):
        self._patch(f"{self._secrets}/{name}", patch, manager)

    def _patch(self, path, patch, manager="someone"):
        headers = {"Content-Type": "application/merge-patch+json"}
        options = {"json": patch, "headers": headers, "params": {"fieldManager": manager}}
        return self.server.call("PATCH", path, **options).raise_for_status().json()

    def delete(self, name):
        self.server.call("DELETE", f"{self._secrets}/{name}").raise_for_status()

    def add_workload(self, kind, name, container=None, **pod):
        labels = {"app": name}
        containers = [{"name": "app", "image": "app", **(container or {})}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **pod}}
        body = {
            "apiVersion": f"{_group(kind)}/v1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }
        self.server.call("POST", self._workloads(kind), json=body).raise_for_status()

    def add_user_of(self, secret, name="web", kind="Deployment"):
        self.add_workload(kind, name, {"envFrom": [{"secretRef": {"name": secret}}]})

    def restarts(self, name="web", kind="Deployment"):
        """How often its pod template has changed."""
        found = self.server.call("GET", f"{self._workloads(kind)}/{name}").raise_for_status()
        return found.json()["metadata"]["generation"] - 1

    def edit_workload(self, spec, name="web", kind="Deployment"):
        return self._patch(f"{self._workloads(kind)}/{name}", {"spec": spec})

    def report(self, name="web", kind="Deployment", **status):
        """As its controller, which this server lacks. By default its one pod is new and ready."""
        seen = {"observedGeneration": self.restarts(name, kind) + 1}
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        status = seen | dict.fromkeys(counts, 1) | status
        self._patch(f"{self._workloads(kind)}/{name}/status", {"status": status})

    def _workloads(self, kind):
        return f"/apis/{_group(kind)}/v1/namespaces/{self.name}/{kind.lower()}s"


def _group(kind):
    return "apps.openshift.io" if kind == "DeploymentConfig" else "apps"


def write_cluster(inventory, name, url, **fields):
    body = {
        "$schema": "/openshift/cluster-1.yml",
        "name": name,
        "serverUrl": url,
        "automationToken": {"path": f"kv/{name}", "field": "token"},
        **fields,
    }
    (inventory / "data").mkdir(exist_ok=True)
    (inventory / f"data/{name}.yml").write_text(yaml.safe_dump(body, sort_keys=False))
