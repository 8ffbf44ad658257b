"""A folder backend with a past, in the files that Pulumi's `diy` backend writes.

tests/e2e/test_history.py asks the same questions of files that the engine has written.
"""

import gzip
import itertools
import json
import os
from datetime import UTC, datetime, timedelta

from moorings.contract.names import ITEM_TYPE, STACK_TYPE, urn
from moorings.contract.state import record_inputs
from moorings.engine.stacks.deeds import Deed
from moorings.engine.stacks.provenance import Provenance
from moorings.integrations.vpc_peerings import names
from tests.support.commands import moorings
from tests.support.fleet import Fleet
from tests.support.offline import desires_of

LENGTH = timedelta(minutes=10)


def noon(day):
    return datetime(2025, 3, day, 12, tzinfo=UTC)


def commit_of(day):
    return f"{day:02}" * 20


def alder_and(*vpcs):
    """A cluster, and VPCs to which it is not linked yet."""
    fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16")
    for number, name in enumerate(vpcs, 50):
        fleet.vpc(name, "netops", f"10.{number}.0.0/16")
    return fleet


class Backend:
    """Each update starts at noon of a day in March 2025, and takes ten minutes."""

    def __init__(self, fleet, folder, *, packed=False, with_deeds=True):
        self.fleet, self.inventory, self.root = fleet, folder / "inventory", folder / "state"
        self.packed, self.with_deeds = packed, with_deeds
        self.held, self.roots = {}, {}
        """By account and key, each link with its peering's id and when that was made."""
        self._ids = (f"pcx-{number:017x}" for number in itertools.count(0xA00, 0x1111111))

    def run(self, *arguments, **options):
        self.fleet.write_inventory(self.inventory)
        backend = f"--backend=file://{self.root}"
        return moorings(*arguments, "-i", self.inventory, backend, **options)

    def id_of(self, name, account="netops"):
        return next(pcx for link, pcx, _ in self.held[account].values() if link.name == name)

    def apply(self, day, *, account="netops", result="succeeded", lacking=(), remade=(), **told):
        """`lacking` names the types that a failed update did not get to make."""
        desired = desires_of(self.fleet, self.inventory, [account])[account]
        old, new, deeds = self.held.get(account, {}), {}, []
        self.roots.setdefault(account, noon(day))
        for link in desired.items:
            before, pcx, made = old.get(link.key, (None, None, None))
            is_made = not before or link.name in remade
            new[link.key] = (link, next(self._ids), noon(day)) if is_made else (link, pcx, made)
            if is_made or before != link:
                deeds.append(_deed("update" if before else "create", link, before, pcx, day))
        deeds += [_deed("delete", x, x, pcx, day) for k, (x, pcx, _) in old.items() if k not in new]
        items = {name for deed in deeds for name in (deed.name, deed.was, *deed.about[:1]) if name}
        items -= {side.name for link, *_ in (*old.values(), *new.values()) for side in link.sides}
        facts = {"items": tuple(sorted(items)), "deeds": tuple(deeds) * self.with_deeds} | told
        made = Provenance("robot", f"Day {day}", commit_of(day), plan_digest="d" * 64, **facts)
        self.held[account] = new
        self.update(day, made.message(), account=account, result=result, lacking=lacking)
        return self

    def update(self, day, message, *, account="netops", result="succeeded", lacking=()):
        stack, ended = f"vpc-peerings.{account}", noon(day) + LENGTH
        summary = {
            "kind": "update",
            "startTime": int(noon(day).timestamp()),
            "endTime": int(ended.timestamp()),
            "message": message,
            "result": result,
            "version": 0,
            "resourceChanges": {"same": 2, "update": 1},
        }
        checkpoint = self.edit(ended, account, lacking)
        stem = f"history/moorings/{stack}/{stack}-{int(ended.timestamp())}000000123"
        self._write(f"{stem}.history.json", summary)
        self._write(f"{stem}.checkpoint.json", checkpoint)

    def edit(self, time, account="netops", lacking=()):
        """Writes the state as `stack import` does, with no entry in the history."""
        stack = f"vpc-peerings.{account}"
        root = {"urn": urn(stack, STACK_TYPE, f"moorings-{stack}"), "type": STACK_TYPE}
        resources = [root | _created(self.roots.get(account))]
        for link, pcx, made in self.held[account].values():
            own = (raw | _created(made) for raw in _resources(stack, link, pcx))
            resources += (raw for raw in own if raw["type"] not in lacking)
        return self.store(time, {"resources": resources}, account)

    def store(self, time, deployment, account="netops"):
        stack = f"vpc-peerings.{account}"
        content = {"stack": f"organization/moorings/{stack}", "latest": deployment}
        checkpoint = {"version": 3, "checkpoint": content}
        path = self._write(f"stacks/moorings/{stack}.json", checkpoint)
        os.utime(path, (time.timestamp(),) * 2)
        return checkpoint

    def adopt(self, time):
        [desired] = desires_of(self.fleet, self.inventory).values()
        adopted = {link.key: (link, next(self._ids), None) for link in desired.items}
        self.held["netops"] = adopted | self.held.get("netops", {})
        self.roots.setdefault("netops", None)
        self.edit(time)
        return self

    def drop(self, name, time, account="netops"):
        """Takes a link out of the state and the inventory, and returns what was held of it."""
        [key] = (key for key, (link, *_) in self.held[account].items() if link.name == name)
        dropped = {key: self.held[account].pop(key)}
        self.fleet.remove(name)
        self.edit(time, account)
        return dropped

    def files(self, day, kind=""):
        ended = int((noon(day) + LENGTH).timestamp())
        return sorted(self.root.glob(f".pulumi/history/moorings/*/*-{ended}*.{kind}*"))

    def prune(self, day, kind=""):
        for path in self.files(day, kind):
            path.unlink()

    def _write(self, key, content):
        path, data = self.root / f".pulumi/{key}{'.gz' * self.packed}", json.dumps(content).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data) if self.packed else data)
        path.with_name(f"{path.name}.attrs").write_text("{}")
        return path


def _created(time):
    return (
        dict.fromkeys(("created", "modified"), f"{time:%Y-%m-%dT%H:%M}:05.123456789Z")
        if time
        else {}
    )


def _deed(op, link, before, pcx, day):
    aliases = (link.connection, *([before.connection] if before else []))
    ends = (text for side in link.sides for text in (side.name, side.vpc_id))
    was = before.name if before and before.name != link.name else None
    about = (t for t in dict.fromkeys((*aliases, *ends, pcx)) if t not in (None, link.name, was))
    return Deed(op, link.name, link.key, was, tuple(about), (commit_of(day),))


def _resources(stack, link, pcx):
    item = urn(stack, ITEM_TYPE, link.key)
    yield {"urn": item, "type": ITEM_TYPE, "inputs": record_inputs(link, link.FORMAT_VERSION)}

    def resource(key, parent, **inputs):
        fields = {"id": pcx, "custom": True, "parent": parent, "inputs": inputs}
        return {"urn": urn(stack, *key), "type": key.type, **fields}

    yield from (resource(key, item, tags=link.name) for key in (link.request, link.acceptance))
    for key, side, table, cidr in link.routes():
        parent = urn(stack, names.ROUTES_COMPONENT, link.routes_component(side, cidr))
        yield {"urn": parent, "type": names.ROUTES_COMPONENT, "parent": item}
        inputs = {"destinationCidrBlock": str(cidr), "vpcPeeringConnectionId": pcx}
        yield resource(key, parent, routeTableId=table, **inputs)
