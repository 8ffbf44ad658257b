"""Batches of new items that are large enough for an update to write the state only once."""

import time
from collections import Counter
from itertools import combinations
from types import MappingProxyType

from tests.support.cloudflare import Estate, Store, addresses
from tests.support.fleet import Fleet
from tests.support.namespaces import Shop, policy, started


class Batch:
    """`census` counts what the cloud has of it, and `whole` is that count after a full apply."""

    def __init__(self, rig):
        self.rig = rig

    def writes(self):
        return len(self.rig.cloud.writes())

    def killed_after(self, writes, seconds=0):
        """Returns False if the apply had ended before that many writes reached the cloud."""
        before, process = self.writes(), self.rig.start("apply", "--yes")
        while process.poll() is None and self.writes() < before + writes:
            time.sleep(0.05)
        time.sleep(seconds)
        if process.poll() is not None:
            self.rig.finish(process)
            return False
        self.rig.kill_tree(process)
        return True


class Links(Batch):
    STACK = "vpc-peerings.netops"
    NAMES = tuple(f"net{number}" for number in range(5))
    WHOLE = MappingProxyType(Counter(peerings=10, routes=60))

    @classmethod
    def fleet(cls):
        fleet = Fleet().account("netops")
        for number, name in enumerate(cls.NAMES):
            fleet.vpc(name, "netops", f"10.{number}.0.0/16", tables=3)
        return fleet

    def declare(self, is_wanted):
        fleet = self.rig.fleet
        fleet.files = {name: file for name, file in fleet.files.items() if "/peerings/" not in name}
        for pair in combinations(self.NAMES, 2) if is_wanted else ():
            fleet.join(*pair)
        self.rig.save()

    def census(self):
        return +Counter({kind: len(found) for kind, found in self.rig.cloud.network().items()})


class Records(Batch):
    STACK = "cloudflare-dns.acme.corp-zone"
    WHOLE = MappingProxyType(Counter(zones=1, records=60))

    @staticmethod
    def fleet():
        return Estate().zone_file()

    def declare(self, is_wanted):
        self.rig.fleet.files.pop("/zones/corp-zone.yml", None)
        if is_wanted:
            self.rig.fleet.zone_file(*addresses(self.WHOLE["records"]))
        self.rig.save()

    def writes(self):
        return sum(method != "GET" for method, _ in [*self.rig.sandbox.cloudflare.calls])

    def census(self):
        store = Store(self.rig.sandbox.cloudflare)
        return +Counter(
            zones=len(store.zones), records=sum(len(store.records(z)) for z in store.zones)
        )


class Entries(Batch):
    """Named resources, keys that have no name, and parts that belong to another resource."""

    STACK = "aws-resources.shop"
    WHOLE = MappingProxyType(
        Counter(users=12, keys=12, policies=12, attachments=12, kms=2, aliases=2, secrets=1)
    )

    @staticmethod
    def fleet():
        shop = Shop()
        # Makes the sandbox store the Vault secret that the secrets-manager entry copies.
        shop.files["/app.yml"]["copied"] = {"path": "secrets/shop/payment", "field": "token"}
        return shop

    def __init__(self, rig):
        super().__init__(started(rig))
        self._names, self._rounds = [], 0

    def declare(self, is_wanted):
        """Each batch has names of its own, since AWS keeps deleted keys and secrets for a time."""
        shop, self._rounds = self.rig.fleet.drop(*self._names), self._rounds + 1
        self._names = [f"batch{self._rounds}-{number}" for number in range(15)]
        if is_wanted:
            *robots, one_key, other_key, vault = self._names
            for name in robots:
                shop.add("aws-iam-service-account", name, user_policy=policy("s3:ListBucket"))
            shop.add("kms", one_key).add("kms", other_key)
            shop.add(
                "secrets-manager", vault, secret={"path": "secrets/shop/payment", "field": "all"}
            )
        self.rig.save()

    def census(self):
        iam, kms, vault = (
            self.rig.cloud.client(service, "shop") for service in ("iam", "kms", "secretsmanager")
        )
        users = [u["UserName"] for u in iam.list_users()["Users"] if "batch" in u["UserName"]]
        keys = (kms.describe_key(KeyId=key["KeyId"]) for key in kms.list_keys()["Keys"])
        policies = iam.list_policies(Scope="Local")["Policies"]
        return +Counter(
            users=len(users),
            keys=sum(len(iam.list_access_keys(UserName=u)["AccessKeyMetadata"]) for u in users),
            policies=sum("batch" in found["PolicyName"] for found in policies),
            attachments=sum(
                len(iam.list_attached_user_policies(UserName=u)["AttachedPolicies"]) for u in users
            ),
            kms=sum(key["KeyMetadata"]["KeyState"] == "Enabled" for key in keys),
            aliases=sum("batch" in alias["AliasName"] for alias in kms.list_aliases()["Aliases"]),
            secrets=sum(not one.get("DeletedDate") for one in vault.list_secrets()["SecretList"]),
        )
