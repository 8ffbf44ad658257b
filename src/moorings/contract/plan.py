"""The result of a preview or an apply, as one value that every format renders."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from moorings.contract.credit import Credit, Edit
from moorings.contract.keys import Address, ResourceKey
from moorings.contract.resource import UNKNOWN
from moorings.problems import Problem, errors_in, in_reading_order
from moorings.publish.target import OutputChange

Op = Literal["create", "update", "replace", "delete", "import"]
Status = Literal["unchanged", "changed", "refused", "failed"]
Result = Literal["not_done", "half_done", "unknown"]
Cause = Literal["fault", "dependency", "hold"]
Source = Literal["inventory", "outside", "both", "failed_apply", "other"]
"""What is behind a change: an edit, an outside change that it undoes, both, or neither.

A failed apply overwrites what the others are told apart by.
"""
Audience = Literal["internet", "account"]

OPS: tuple[Op, ...] = ("delete", "replace", "create", "import", "update")
"""In the order of showing."""
DESTRUCTIVE: tuple[Op, ...] = ("delete", "replace")
OVERTAKEN = "overtaken"
"""The code of the warning that a newer commit has taken a reviewed change back."""
_NAMED_PATHS = 6


@dataclass(frozen=True)
class ValueChange:
    """One value that a change alters. Secrets are masked, and None means unset."""

    path: str
    old: Any
    new: Any
    source: Source = "inventory"
    forces_replacement: bool = False

    @property
    def undoes(self) -> bool:
        return self.source in ("outside", "both")


@dataclass(frozen=True)
class Exposure:
    """Something that a change opens to the internet or to another account."""

    audience: Audience
    text: str
    """In words that follow the resource's name, such as "gets a public address"."""
    is_about_item: bool = False
    """The words follow the item's name instead."""


@dataclass(frozen=True)
class Change:
    """A change to one cloud resource."""

    op: Op
    type: str
    name: str
    noun: str
    fields: tuple[str, ...] = ()
    was_lost: bool = False
    """It is in state, but something else has removed it from the cloud."""
    is_only_forgotten: bool = False
    """It only leaves the state: its side can no longer be reached, or it cannot be deleted."""
    addresses: tuple[Address, ...] = ()
    """The approvals that would allow it, if it destroys something."""
    caution: str = ""
    """What a reviewer must know, in words, such as that data is lost."""
    guard: str = ""
    """Why standing consent does not cover it."""
    loses_data: bool = False
    """For a create or an update: it destroys data, or makes a lost store again, empty."""
    old: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The values that go: those of `fields`, or all for a delete. Secrets are masked."""
    new: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The values that come: those of `fields`, or all for a create. Secrets are masked."""
    values: tuple[ValueChange, ...] = field(default=(), compare=False, repr=False)
    """What differs between `old` and `new`. For a create or a delete, only what matters."""
    source: Source = "inventory"
    subject: str = ""
    """What people call the resource, if its name does not say it."""
    exposures: tuple[Exposure, ...] = ()

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(self.type, self.name)

    @property
    def title(self) -> str:
        return f"{self.noun} {self.subject or self.name}"

    @property
    def undoes(self) -> bool:
        """Whether it undoes something that was done outside."""
        return self.source in ("outside", "both")

    @property
    def undone(self) -> str:
        """Returns the resource, with the names of the values that it sets back."""
        if self.was_lost:
            return f"{self.title} (was deleted)"
        # What is not known yet only follows from another resource's loss.
        paths = [*dict.fromkeys(v.path for v in self.values if v.undoes and v.new != UNKNOWN)]
        named = ", ".join(paths[:_NAMED_PATHS]) + ", …" * (len(paths) > _NAMED_PATHS)
        return f"{self.title} ({named})" if paths else self.title

    @property
    def destroys(self) -> bool:
        return self.op in DESTRUCTIVE or self.loses_data or bool(self.guard)


@dataclass(frozen=True)
class End:
    """One end of a link, as a reviewer needs to see it."""

    name: str
    vpc_id: str
    range: str
    account_id: str
    account: str | None
    """Its name, if the end is reached with that account's own keys."""
    region: str
    old_range: str | None = None


@dataclass(frozen=True)
class ItemPlan:
    """The changes to one declared thing, such as a connection."""

    op: Literal["create", "update", "delete"]
    name: str
    summary: str
    changes: tuple[Change, ...]
    implied: frozenset[str] = frozenset()
    old_name: str | None = None
    aliases: tuple[str, ...] = ()
    """Other names under which people look for it in the history."""
    key: str = ""
    """The item's key. A deleted item and a new one may have the same name."""
    ends: tuple[End, ...] = ()
    cloud_id: str = ""
    """The id by which people know it, such as a peering connection's, if it exists already."""

    @property
    def destroys(self) -> bool:
        return any(change.destroys for change in self.changes)

    @property
    def is_edited(self) -> bool:
        """Whether an edit is, or may be, behind one of its changes."""
        return any(c.source in ("inventory", "both", "failed_apply") for c in self.changes)


@dataclass(frozen=True)
class Unfinished:
    """A planned change that an apply did not finish, or is not known to have finished."""

    item: str
    change: Change
    result: Result
    detail: str
    """In words, such as "deleted, not made again"."""


@dataclass(frozen=True)
class HeldItem:
    """An item that the run leaves as it is, with its outputs."""

    name: str
    cause: Cause
    reason: str


@dataclass(frozen=True)
class VaultRead:
    """A Vault path that the inventory names, and that the stack's last apply did not read."""

    path: str
    item: str
    purpose: str
    """In words, such as "copied into Secret alder/shop/api"."""


@dataclass(frozen=True)
class LinkEnd:
    name: str
    vpc_id: str


@dataclass(frozen=True)
class LinkChange:
    """A link between two VPCs that comes, goes, or has something changed."""

    op: Literal["create", "update", "delete"]
    name: str
    ends: tuple[LinkEnd, LinkEnd]


@dataclass(frozen=True)
class ReachChange:
    """Traffic between two VPCs that starts or stops to flow over their link."""

    effect: Literal["gain", "lose"]
    extent: Literal["pair", "tables", "api", "rule"]
    """All their traffic, that of some tables, or the first's to the other's API or by one rule."""
    connection: str
    ends: tuple[LinkEnd, LinkEnd]
    detail: str = ""
    """In words, which part it concerns."""
    route_tables: tuple[str, ...] = ()
    """Those whose traffic it concerns."""
    unknowns: tuple[str, ...] = ()
    """The ids of what may carry or divert the same traffic, such as a transit gateway."""


@dataclass(frozen=True)
class FlowEffect:
    """What a plan does to a promised flow."""

    effect: Literal["breaks", "mends", "alters", "unjudged"]
    flow: str
    """The promise, in words."""
    origin: str
    """Its file and line."""
    detail: str


@dataclass(frozen=True)
class Refusal:
    reason: str
    approvals: tuple[Address, ...]
    """The fewest approvals that would let the plan through."""
    expiration: str
    file: str | None
    """Where approvals go; None if the account has no file."""
    instructions: str = ""
    is_final: bool = False
    """No consent lets it through; `instructions` say what does."""
    differences: tuple[str, ...] = ()
    """From a saved plan."""
    subjects: Mapping[Address, str] = field(default_factory=dict, compare=False)
    """The name of the item that each approval is about."""


@dataclass(frozen=True)
class UpdateMark:
    """Points at one update in a stack's history, by the backend's own clock."""

    started: str
    message_digest: str

    @classmethod
    def of(cls, update: Mapping[str, Any]) -> Self:
        digest = hashlib.sha256(str(update.get("message") or "").encode()).hexdigest()
        return cls(update["startTime"], digest[:16])

    def is_at_or_after(self, other: "UpdateMark") -> bool:
        return self == other or self.started > other.started


@dataclass(frozen=True)
class StackPlan:
    name: str
    integration: str
    account: str
    items: tuple[ItemPlan, ...] = ()
    identity_changes: tuple[str, ...] = ()
    outputs: tuple[OutputChange, ...] = ()
    refusal: Refusal | None = None
    problems: tuple[Problem, ...] = ()
    is_applied: bool = False
    engine: Literal["none", "partial", "full", "cached"] = "none"
    """How much of the stack the engine had to look at to plan it."""
    values: dict[str, dict[str, str]] = field(default_factory=dict)
    """Behind the changes, by item. None is a secret."""
    code: str = ""
    """A digest of the code that turns those values into resources."""
    url: str | None = None
    """In Pulumi Cloud: the update once it has run, else the stack."""
    seconds: float = field(default=0, compare=False)
    links: tuple[LinkChange, ...] = ()
    reachability: tuple[ReachChange, ...] = ()
    """Like `links`, it follows from the changes, so a saved plan and its digest leave it out."""
    is_reachability_known: bool = True
    """False if a lookup failed, so that `reachability` may lack a pair."""
    held: tuple[Problem, ...] = ()
    """Errors about items that were held back. Unlike those in `problems`, they stop no other."""
    vault_reads: tuple[VaultRead, ...] = ()
    consent: tuple[str, ...] = ()
    """What allows its destructive changes, in words."""
    replaced_records: dict[str, str] = field(default_factory=dict)
    """By item, a digest of the values that the new ones replace."""
    unseen_secrets: tuple[str, ...] = ()
    """The Kubernetes Secrets that could not be compared, as cluster/namespace/name."""
    made_after: UpdateMark | None = None
    """The stack's newest update when it was planned. Only looked up for a plan with changes."""
    held_items: tuple[HeldItem, ...] = ()
    unfinished: tuple[Unfinished, ...] = ()
    """After an apply, `items` has only the changes that were made. These are the others."""
    not_looked_at: str = ""
    """In words, what the run left out, so that the status says nothing about it."""
    is_applied_already: bool = False
    """An earlier run has carried out the saved plan."""
    flows: tuple[FlowEffect, ...] = ()
    edits: tuple[Edit, ...] = ()
    credits: tuple[Credit, ...] = ()
    """Those of all edits, the newest first."""

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(change for item in self.items for change in item.changes)

    @property
    def drifted(self) -> int:
        """Counts the changes that undo something that was done outside."""
        return sum(change.undoes for change in self.changes)

    @property
    def all_problems(self) -> tuple[Problem, ...]:
        return in_reading_order((*self.problems, *self.held))

    @property
    def is_stopped(self) -> bool:
        """Whether an error keeps the whole stack from being applied."""
        return bool(errors_in(self.problems))

    def with_problems(self, problems: Iterable[Problem]) -> Self:
        return replace(self, problems=(*self.problems, *problems))

    def with_isolated(self, problems: Iterable[Problem]) -> Self:
        """Adds problems whose errors fail the run, but stop nothing else."""
        listed = tuple(problems)
        warned = self.with_problems(problem for problem in listed if not problem.is_error)
        return replace(warned, held=(*self.held, *errors_in(listed)))

    @property
    def status(self) -> Status:
        if self.is_stopped or self.held:
            return "failed"
        if self.refusal:
            return "refused"
        return "changed" if self.changes or self.identity_changes else "unchanged"


@dataclass(frozen=True)
class Plan:
    stacks: tuple[StackPlan, ...] = ()
    problems: tuple[Problem, ...] = ()
    """Those that belong to no stack."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Why, by stack."""
    declared: Mapping[tuple[str, str, str, str], int] = field(default_factory=dict)
    """How many resources the inventory lists, by old integration name, cloud, account and kind."""
    accept_code: str = ""
    """If no reviewed plan covers these changes, what `apply --accept` takes to make them."""

    @property
    def all_problems(self) -> tuple[Problem, ...]:
        in_stacks = (problem for stack in self.stacks for problem in stack.all_problems)
        return in_reading_order((*self.problems, *in_stacks))

    @property
    def switched_off(self) -> list[str]:
        """Returns the integrations that were skipped whole. Only a stack's name has a dot."""
        return [name for name in self.skipped if "." not in name]

    @property
    def has_changes(self) -> bool:
        return any(s.status == "changed" or s.outputs or s.vault_reads for s in self.stacks)

    @property
    def pending(self) -> tuple[Problem, ...]:
        """Returns a warning for each thing that cannot be made until something else exists."""
        return tuple(p for p in self.all_problems if p.code == "pending" and not p.is_error)

    def with_problems(self, problems: Iterable[Problem]) -> Self:
        return replace(self, problems=(*self.problems, *problems))

    def exit_code(self, *, detailed: bool = False) -> int:
        if errors_in(self.all_problems):
            return 1
        if any(stack.refusal for stack in self.stacks):
            return 3
        return 4 if detailed and (self.has_changes or self.pending) else 0
