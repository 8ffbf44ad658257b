"""Inventories with namespaces, and ways to look at them that need neither engine nor cloud."""

import asyncio
import contextlib
import json
import shutil
from types import SimpleNamespace

import pulumi
import yaml
from botocore.exceptions import ClientError

from moorings.clients.aws import Aws
from moorings.context import Context
from moorings.contract.names import ITEM_TYPE, urn
from moorings.contract.state import StackState, record_inputs
from moorings.engine.neighbours import Neighbours
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.integrations.aws_resources.item import AwsItem
from moorings.problems import errors_in
from moorings.settings import Settings
from tests.support.fleet import CLUSTER, Fleet, account_file, cluster_file, ref
from tests.support.publishing import sealed

UID = "100000000001"
POSTGRES = {
    "engine": "postgres",
    "engine_version": "15.4",
    "name": "orders",
    "username": "shop",
    "instance_class": "db.t3.micro",
    "allocated_storage": 20,
    "auto_minor_version_upgrade": False,
    "skip_final_snapshot": True,
    "backup_retention_period": 7,
}
REDIS = {
    "engine": "redis",
    "engine_version": "6.2",
    "node_type": "cache.t3.micro",
    "replication_group_description": "sessions",
    "number_cache_clusters": 2,
}
TABLE = {
    "hash_key": "id",
    "billing_mode": "PAY_PER_REQUEST",
    "attributes": [{"name": "id", "type": "S"}],
}
_DEFAULTS = {
    "rds": POSTGRES,
    "elasticache": REDIS,
    "s3": {},
    "sns": {},
    "kms": {},
    "cloudwatch": {},
}


def policy(action, resource="*", **more):
    statement = {"Effect": "Allow", "Action": action, "Resource": resource, **more}
    return {"Version": "2012-10-17", "Statement": [statement]}


def parameters(name="tuned", family="postgres15", **values):
    listed = [{"name": key, "value": value} for key, value in (values or {"work_mem": 64}).items()]
    return {"name": name, "family": family, "description": "tuned", "parameters": listed}


class Shop(Fleet):
    """Account `shop`, cluster `alder` and its namespace `store`."""

    def __init__(self, **account):
        super().__init__()
        self.resources = {}
        self.account("shop", **account)
        self.files[cluster_file("alder")] = {
            "$schema": CLUSTER,
            "name": "alder",
            "serverUrl": "https://alder.example.invalid",
            "automationToken": {"path": "secrets/clusters/alder", "field": "token"},
        }
        self.files["/app.yml"] = {"$schema": "/app-sre/app-1.yml", "name": "webshop"}
        self.files["/env.yml"] = {"$schema": "/app-sre/environment-1.yml", "name": "production"}
        self.world["clusters"] = {"alder": {}}
        self.namespace("store")

    def namespace(self, name):
        self.files[f"/namespaces/{name}.yml"] = {
            "$schema": "/openshift/namespace-1.yml",
            "name": name,
            "cluster": ref(cluster_file("alder")),
            "app": ref("/app.yml"),
            "environment": ref("/env.yml"),
            "managedExternalResources": True,
            "externalResources": [],
        }
        return self

    def resource(self, name, content):
        """A file below resources/. Returns its path."""
        self.resources[f"/{name}.yml"] = content
        return f"/{name}.yml"

    def add(self, kind, identifier, /, *, namespace="store", account="shop", **fields):
        """A mapping given for a field that names a file becomes that file."""
        if kind in _DEFAULTS and not isinstance(fields.get("defaults"), str):
            fields["defaults"] = _DEFAULTS[kind] | fields.get("defaults", {})
        for key in ("defaults", "parameter_group", "old_parameter_group"):
            if isinstance(fields.get(key), dict):
                fields[key] = self.resource(f"{identifier}-{kind}-{key}", fields[key])
        blocks, provisioner = self[namespace]["externalResources"], ref(account_file(account))
        if not any(block["provisioner"] == provisioner for block in blocks):
            blocks.append({"provider": "aws", "provisioner": provisioner, "resources": []})
        [block] = [block for block in blocks if block["provisioner"] == provisioner]
        block["resources"].append({"provider": kind, "identifier": identifier, **fields})
        return self

    def group(self, word, defaults, **names):
        """One of the `specs` of an sqs or dynamodb entry. `word` is `queues` or `tables`."""
        path = self.resource(f"{word}-{next(iter(names.values()))}", defaults)
        return {"defaults": path, word: [{"key": k, "value": v} for k, v in names.items()]}

    def listed(self, identifier):
        [found] = [e for entries in self._lists() for e in entries if e["identifier"] == identifier]
        return found

    def defaults(self, identifier, key="defaults"):
        return self.resources[self.listed(identifier)[key]]

    def drop(self, *identifiers):
        for entries in self._lists():
            entries[:] = [entry for entry in entries if entry["identifier"] not in identifiers]
        return self

    def _lists(self):
        blocks = (b for file in self.files.values() for b in file.get("externalResources", ()))
        return [block["resources"] for block in blocks]

    def write_inventory(self, root, ids=None):
        super().write_inventory(root, ids)
        shutil.rmtree(root / "resources", ignore_errors=True)
        (root / "resources").mkdir()
        for path, content in self.resources.items():
            text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
            (root / f"resources{path}").write_text(text, encoding="utf-8")
        return root


def started(rig):
    """Lets `rig.save()` keep the address of the cluster that the sandbox has started."""
    rig.fleet["alder"]["serverUrl"] = rig.sandbox.clusters["alder"].url
    return rig


def every_kind(shop_type=Shop):
    """All twelve, with the references that they can have between them."""
    shop = shop_type(supportedDeploymentRegions=["us-east-1", "eu-west-1"])
    shop.add(
        "kms", "data-key", defaults={"deletion_window_in_days": 7, "key_usage": "encrypt_decrypt"}
    )
    shop.add("sns", "alerts", subscriptions=[{"protocol": "email", "endpoint": "sre@example.com"}])
    shop.add(
        "rds",
        "orders",
        overrides={
            "kms_key_id": "data-key",
            "storage_encrypted": True,
            "timeouts": {"create": "2h"},
        },
        parameter_group=parameters(),
        enhanced_monitoring=True,
        ca_cert={"path": "secrets/rds/ca", "field": "pem"},
        event_notifications=[{"destination": "alerts", "event_categories": ["failure"]}],
    )
    shop.add("rds", "orders-copy", replica_source="orders", parameter_group=parameters())
    shop.add(
        "elasticache",
        "sessions",
        defaults={"transit_encryption_enabled": True},
        parameter_group=parameters("evicting", "redis6.x", timeout=300),
    )
    jobs = {"dl_queue": "failed", "kms_master_key_id": "data-key", "delay_seconds": 5}
    shop.add(
        "sqs",
        "work",
        specs=[
            shop.group("queues", jobs, JOBS="jobs"),
            shop.group("queues", {}, FAILED="failed"),
            shop.group("queues", {"fifo_queue": True}, ORDERED="ordered"),
        ],
    )
    delivery = policy(
        "s3:PutObject",
        "arn:aws:s3:::shop-logs/*",
        Principal={"Service": "logging.s3.amazonaws.com"},
    )
    shop.add(
        "s3", "shop-logs", defaults={"versioning": False, "acl": "private"}, bucket_policy=delivery
    )
    shop.add("s3", "shop-mirror", region="eu-west-1", bucket_policy=bucket_policy("shop-mirror"))
    shop.add(
        "s3",
        "shop-images",
        defaults={
            "cors_rules": [{"allowed_methods": ["GET"], "allowed_origins": ["*"]}],
            "website": {"index_document": "index.html"},
            "request_payer": "Requester",
            "lifecycle_rules": [
                {"id": "tmp", "enabled": "true", "prefix": "tmp/", "expiration": {"days": 7}}
            ],
            "s3_bucket_logging": {"target_bucket_name": "shop-logs", "target_prefix": "images/"},
            "replication_configurations": [
                {"rule_name": "mirror", "destination_bucket_identifier": "shop-mirror"}
            ],
        },
        storage_class="standard_ia",
        sqs_identifier="failed",
        event_notifications=[
            {
                "destination_type": "sns",
                "destination": "alerts",
                "event_type": ["s3:ObjectRemoved:*"],
            }
        ],
    )
    index = {"name": "by-user", "hash_key": "user", "projection_type": "ALL"}
    attributes = [*TABLE["attributes"], {"name": "user", "type": "S"}]
    carts = TABLE | {"attributes": attributes, "global_secondary_index": [index]}
    shop.add(
        "dynamodb", "tables", region="eu-west-1", specs=[shop.group("tables", carts, CARTS="carts")]
    )
    shop.add("ecr", "images")
    shop.add("cloudwatch", "audit", defaults={"retention_in_days": 30})
    shop.add("secrets-manager", "payment", secret={"path": "secrets/shop/payment", "field": "all"})
    shop.add(
        "aws-iam-service-account",
        "robot",
        policies=["AmazonS3ReadOnlyAccess"],
        variables={"bucket": "shop-images"},
        user_policy=policy("s3:GetObject", "arn:aws:s3:::${bucket}/$${aws:username}/*"),
    )
    return shop.add(
        "aws-iam-role",
        "deployer",
        assume_role={"Service": ["ec2.amazonaws.com"]},
        inline_policy=policy("ec2:DescribeTags"),
        role_policy=policy("s3:ListAllMyBuckets"),
        policies=["ReadOnlyAccess"],
    )


def bucket_policy(name):
    insecure = {"Bool": {"aws:SecureTransport": False}}
    return policy(
        "s3:*", f"arn:aws:s3:::{name}/*", Effect="Deny", Principal="*", Condition=insecure
    )


class ListedAws:
    """Stands in for `Aws`. A call that has no answer finds nothing."""

    client = Aws.client

    def __init__(self):
        self.answers = {
            "describe_db_instances": lambda **named: None if named else {"DBInstances": []}
        }
        self.calls = []

    def keys(self, identity):
        return None

    @contextlib.contextmanager
    def acting(self, keys, service, region):
        self.region = region
        yield self

    def __getattr__(self, method):
        def call(**parameters):
            self.calls.append((method, self.region, parameters))
            answer = self.answers.get(method)
            answer = answer(**parameters) if callable(answer) else answer
            if answer is None:
                raise ClientError(
                    {"Error": {"Code": "404 NotFound NoSuchEntity NonExistent"}}, method
                )
            return answer

        return call


class Desk:
    """Works out `shop`'s stack, and keeps what an apply would have left in its state."""

    def __init__(self, folder):
        self.folder = folder
        self.aws = ListedAws()
        self.vault = {
            "secrets/rds/ca": {"pem": "-----BEGIN CERTIFICATE-----\n"},
            "secrets/shop/payment": {"token": "payment-token"},
        }
        self.state = StackState("aws-resources.shop", AwsItem, None)

    def context(self, shop, **settings):
        context = Context(Settings(inventory=shop.write_inventory(self.folder), **settings))
        context.aws = self.aws
        context.vault.read = lambda path, version: SimpleNamespace(data=self.vault.get(path))
        return context

    def desire(self, shop, **settings):
        context = self.context(shop, **settings)
        return AwsResources().desire(context, {"shop": self.state}).stacks["shop"]

    def codes(self, shop, **settings):
        return {problem.code for problem in errors_in(self.desire(shop, **settings).problems)}

    def items(self, shop, **settings):
        desired = self.desire(shop, **settings)
        assert not errors_in(desired.problems)
        return {item.key: item for item in desired.items}

    def resources(self, shop, **settings):
        return registered(self.items(shop, **settings).values())

    def apply(self, shop, *, records_only=False):
        """With `records_only`, as if the run had failed before it changed a cloud resource."""
        items = self.items(shop)
        made = registered(items.values())
        before = {raw["urn"]: raw for raw in self.state.raw_resources}
        entries = []
        for item in items.values():
            parent = urn(self.state.name, ITEM_TYPE, item.key)
            entries.append({"urn": parent, "type": ITEM_TYPE, "inputs": record_inputs(item, 1)})
            for key in item.resources():
                inputs = made[short_type(key.type), key.name]
                values = {k: sealed(v) if k in inputs.secret else v for k, v in inputs.items()}
                entry = {"urn": urn(self.state.name, *key), "type": key.type, "parent": parent}
                entry |= {"id": f"id-of-{key.name}", "custom": True, "inputs": values}
                entry["outputs"] = values | _made_up(key.name)
                entries.append(before[entry["urn"]] if records_only else entry)
        self.state = self.state.edited(entries)
        return made

    def published(self, shop, key):
        return self.items(shop)[key].outputs(self.state.cloud)


class Inputs(dict):
    secret: set
    options: pulumi.ResourceOptions


def short_type(token):
    """Such as `rds.Instance`."""
    return f"{token.split(':')[1].partition('/')[0]}.{token.rpartition(':')[2]}"


def _made_up(name):
    return {"arn": f"arn-of-{name}", "address": f"{name}.example.invalid", "port": 5432.0}


def registered(items):
    """The inputs of the cloud resources that the items declare on Pulumi's mocks."""
    found, options = {}, {}

    class Recorder(pulumi.runtime.Mocks):
        def new_resource(self, args):
            if args.typ.startswith("aws:"):
                inputs = Inputs({key: _opened(value) for key, value in args.inputs.items()})
                inputs.secret = {
                    k for k, value in args.inputs.items() if _opened(value) is not value
                }
                inputs.options = options[args.typ, args.name]
                found[short_type(args.typ), args.name] = inputs
            return f"id-of-{args.name}", args.inputs | _made_up(args.name)

        def call(self, args):
            raise AssertionError("a component must make no lookup")

    def note(args):
        options[args.type_, args.name] = args.opts

    def program():
        import pulumi_aws

        provider, neighbours = pulumi_aws.Provider("only"), Neighbours()
        for item in items:
            noting = pulumi.ResourceOptions(transformations=[note])
            parent = pulumi.ComponentResource(ITEM_TYPE, item.key, None, noting)
            item.declare(parent, lambda identity: provider, neighbours)

    with asyncio.Runner() as runner:
        runner.get_loop()
        pulumi.runtime.set_mocks(Recorder(), preview=False)
        pulumi.runtime.test(program)()
    return found


def _opened(value):
    return value["value"] if pulumi.runtime.rpc.is_rpc_secret(value) else value


def statements(inputs, key="policy"):
    return json.loads(inputs[key])["Statement"]
