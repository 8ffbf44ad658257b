"""Describes a type of cloud resource. Each kind describes the types that it owns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic.alias_generators import to_snake

from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.removals import Rule
from moorings.integrations.aws_resources.shortenings import Shortening, Values


class FindCall(NamedTuple):
    """The AWS call that finds a resource by its name."""

    service: str
    action: str
    parameter: str
    """One that ends in `Names` or `Arns` takes a list. `Filters.x` is the filter named x."""
    absent: str = "NotFound"
    """A part of the error code that means that there is no such resource."""
    id_at: tuple[str | int, ...] = ()
    """The path to the provider's id in the answer, unless the id is the parameter's value."""
    value: str = "{name}"
    """The parameter's value. It may also use `partition`, `region` and `account_id`."""
    taken: str | None = None
    """The error code that means that another account has the name."""
    among: tuple[str, str] | None = None
    """For a call that lists resources: the key of that list, and of a name in its members.

    `parameter` may then be empty, and `id_at` starts at the member.
    """


class TagCall(NamedTuple):
    """The AWS call that lists a resource's tags."""

    service: str
    action: str = "ListTagsForResource"
    parameter: str = "ResourceArn"
    """Written as in `FindCall`."""
    output: str = "arn"
    """The resource's output that the parameter takes."""
    listed_at: str = "Tags"
    """Dots separate the steps to a list that lies deeper."""
    prefix: str = ""
    """What the answer puts before `Key` and `Value`."""
    busy: tuple[str, ...] = ()
    """The error codes with which AWS refuses while the resource is changing."""
    fails_if_untagged: bool = False
    constants: tuple[tuple[str, str], ...] = ()
    """Further parameters of the call."""
    within: str = ""
    """The key of a list whose only member has the tags, if the answer itself has not."""


EC2_TAGS = TagCall("ec2", "DescribeTags", "Filters.resource-id", "id")


class Importing(NamedTuple):
    """How `adopt` imports a resource, and what an import cannot read. Names are Terraform's."""

    id: str = "{id}"
    """Filled in from the old state's attributes, and `region`, `account_id` and `domain`."""
    carried: tuple[str, ...] = ()
    """Arguments taken from the old state. If the inventory differs, the first apply shows it."""
    as_declared: tuple[str, ...] = ()
    """Arguments taken from the inventory, because changing one alone does nothing in the cloud."""
    secret: str = ""
    """The attribute that holds a secret which only the old state has."""
    output: str = ""
    """The output that holds that secret too."""
    needs_old_state: bool = False
    """AWS does not tell what it was made from, so after `adopt --live` the apply makes it anew."""
    checks_region: bool = True
    """False if the region in the old state need not be the resource's."""


@dataclass(frozen=True)
class CloudType:
    """What the generic code knows of one Pulumi resource type."""

    terraform: str
    """Its Terraform type, which `deletionApprovals` uses."""
    noun: str
    loss: str = ""
    """What a deletion destroys for good."""
    is_store: bool = False
    """It holds data that no file can put back."""
    is_implied: bool = False
    """A plan does not list it when a whole item is created or deleted."""
    is_regional: bool = True
    has_global_name: bool = False
    """Its name is unique across regions, whatever its case."""
    is_created_first: bool = False
    """Two can exist at once. Other types have fixed names, so a replacement deletes first."""
    inline_in: str = ""
    """The Terraform type inside which an old state has it, under the same name."""
    named_by: str = "name"
    """The input that holds its name in AWS."""
    find: FindCall | None = None
    is_unique: bool = False
    """AWS refuses to create one while `Spec.candidates` finds another."""
    if_taken: str = (
        "choose another name, or set `managed_by_erv2: true` to leave it to its present owner"
    )
    """What to do, short of adopting it, if a resource that is not the stack's is in its place."""
    tags: TagCall | None = None
    importing: Importing = field(default_factory=Importing)
    reset: tuple[str, ...] = ()
    """The arguments that the provider, or a default of ours, resets if a program omits them."""
    on_removal: Mapping[str, Rule] = field(default_factory=dict)
    """By path, the arguments that the provider would leave as they are, or reset by a replacement.

    The latter are in `reset` too.
    """
    shortenings: Callable[[Values, Values], Iterable[Shortening]] = lambda live, wanted: ()
    restored_from: tuple[str, ...] = ()
    """The inputs that name a backup from which a new store is filled."""
    replicated_from: str = ""
    """The input that makes a new store a replica."""
    protected_by: str = ""
    """The output that turns deletion protection on."""
    further_losses: Mapping[str, str] = field(default_factory=dict)
    """Words to follow `loss`, by the output that makes them true."""
    update_cautions: Mapping[str, str] = field(default_factory=dict)
    """What an update does, by the input that changes."""
    recreate_caution: str = ""
    """What a create lacks, after the resource has vanished."""
    changed_by_aws: Callable[[Values, Values], Iterable[str]] = lambda applied, live: ()
    """Given the outputs then and now, names the arguments that AWS itself may have changed."""
    in_use_as: Mapping[str, str] = field(default_factory=dict)
    """By output, what it must be or list for the published value to work. `drift` insists on it."""
    outside_remedy: str = ""
    """What to do about a change by hand that stays, if no file can declare the value."""
    only_grows: tuple[str, ...] = ()
    """The inputs that AWS does not lower in place. A dot leads into a block."""
    mirrors: Mapping[str, str] = field(default_factory=dict)
    """By output, the type of the separate resources that manage what it shows."""
    unseen_by_drift: str = ""
    """In words, what belongs to such a resource and is not in the provider's reading of it."""
    collision_remedy: str = "Give each its own name; to use one resource twice, share its Secret."

    def protection(self, resource: Resource) -> str:
        if self.protected_by and resource.output(self.protected_by) is True:
            flag = to_snake(self.protected_by)
            return f"{self.noun} {resource.name} has {flag} on, and would lose all its data"
        return ""

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        """Returns what a change does. `Losses` finds the creates and updates that lose data."""
        subject = f"{self.noun} {resource.name}"
        effects = [effect for name, effect in self.update_cautions.items() if name in fields]
        if op == "update" and effects:
            return f"updating {subject} {'; '.join(effects)}"
        if op == "create" and self.recreate_caution:
            return f"{subject} is gone from the cloud, and {self.recreate_caution}"
        if not self.loss:
            return ""
        further = (words for name, words in self.further_losses.items() if resource.output(name))
        loss = ", ".join((self.loss, *further))
        if op == "delete":
            return f"deleting {subject} loses {loss}"
        changing = f" (changing: {', '.join(map(to_snake, sorted(fields)))})" if fields else ""
        return f"replacing {subject} loses {loss}{changing}" if op == "replace" else ""
