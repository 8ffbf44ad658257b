"""A whole integration in one file, with only the compulsory methods, through the real command."""

import os
import sys
from pathlib import Path
from typing import ClassVar

from moorings.contract.desired import Desired, Desires
from moorings.contract.integration import Integration
from moorings.contract.item import Item
from moorings.contract.keys import Address, ResourceKey, Scope
from moorings.inventory.base import File
from moorings.inventory.identity import Identity, Login
from moorings.support.concurrency import unwrap
from tests.support.fleet import Fleet

TOPIC = "aws:sns/topic:Topic"


class TopicFile(File):
    KIND = "/toy/topic-1.yml"

    name: str
    account: str
    title: str


class Topic(Item):
    FORMAT_VERSION = 1
    NOUNS: ClassVar = {TOPIC: "topic"}

    title: str
    identity: Identity

    @property
    def key(self):
        return self.name

    @property
    def summary(self):
        return self.title

    def resources(self):
        login = self.identity.login
        return {ResourceKey(TOPIC, self.name): Scope(login.uid, self.identity, login.region)}

    def addresses(self, resource):
        return [Address("aws_sns_topic", self.name)]

    def declare(self, parent, provider_for, neighbours):
        import pulumi
        from pulumi_aws import sns

        options = pulumi.ResourceOptions(parent=parent, provider=provider_for(self.identity))
        topic = sns.Topic(self.name, name=self.name, display_name=self.title, opts=options)
        return {"arn": topic.arn}


class Topics(Integration):
    name, old_name, code = "topics", "terraform-topics", (__name__,)
    item_type = Topic

    def accounts(self, inventory):
        return {unwrap(file).account for file in inventory.each(TopicFile).values()}

    def desire(self, context, states):
        stacks = {account: Desired() for account in states}
        for file in map(unwrap, context.inventory.each(TopicFile).values()):
            identity = Identity(login=Login.of(context.inventory.account(file.account)))
            topic = Topic(name=file.name, file=file.at().file, title=file.title, identity=identity)
            stacks[file.account].items.append(topic)
        return Desires(stacks)


COMMAND = f"""
from moorings.integrations import registry
from moorings.contract.catalog import Integrations
from {__name__} import Topics
registry.selected = lambda names=(): Integrations.of(Topics())
import moorings.__main__
"""
CHANGES = """
from moorings import api, settings
[stack] = api.preview(settings.load_settings()).stacks
print([(item.key, change.old, change.new) for item in stack.items for change in item.changes])
"""


def test_the_contract_has_at_most_ten_compulsory_methods():
    assert len({*Item.__abstractmethods__, *Integration.__abstractmethods__}) <= 10


def test_it_is_previewed_gated_and_applied(rig_for):
    fleet = Fleet().account("shop")
    for name in ("alerts", "orders"):
        fields = {"name": name, "account": "shop", "title": name.title()}
        fleet.files[f"/{name}.yml"] = {"$schema": TopicFile.KIND, **fields}
    rig = rig_for(fleet)
    folders = (str(Path(__file__).parents[2]), rig.env.get("PYTHONPATH"))
    rig.env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    sns = rig.cloud.client("sns", "shop")

    def run(*arguments, expect=0):
        words = ("-c", COMMAND, *arguments, "--format=json")
        return rig.save().run(*words, program=sys.executable, expect=expect)

    def titles():
        arns = (topic["TopicArn"] for topic in sns.list_topics()["Topics"])
        return sorted(
            sns.get_topic_attributes(TopicArn=a)["Attributes"]["DisplayName"] for a in arns
        )

    assert (run("preview").changes, titles()) == ([("create", "Topic")] * 2, [])
    run("apply", "--yes")
    assert titles() == ["Alerts", "Orders"]
    assert run("preview").statuses == {"shop": "unchanged"}

    fleet.files["/orders.yml"]["title"] = "Sales"
    library = COMMAND.replace("import moorings.__main__", CHANGES)
    shown = rig.save().run("-c", library, program=sys.executable).out
    assert shown == "[('orders', {'displayName': 'Orders'}, {'displayName': 'Sales'})]\n"

    del fleet.files["/alerts.yml"]
    [approval] = run("apply", "--yes", expect=3).stack("shop")["refusal"]["approvals"]
    assert (approval["name"], titles()) == ("alerts", ["Alerts", "Orders"])
    fleet["shop"]["deletionApprovals"] = [approval]
    run("apply", "--yes")
    assert titles() == ["Sales"]
