"""A reviewed plan in a file, and whether a new plan is still the same."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from moorings.contract.plan import DESTRUCTIVE, Op, Plan, StackPlan, UpdateMark
from moorings.engine.planning.values import UNDONE, VICTIM
from moorings.problems import Failure, Origin
from moorings.support.encoding import decode

FORMAT_VERSION = 2


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class SavedChange(_Stored):
    op: Op
    type: str
    name: str
    item: str
    fields: tuple[str, ...] = ()

    def __str__(self) -> str:
        fields = f" ({', '.join(self.fields)})" if self.fields else ""
        return f"{self.item}: {self.op} {self.type} {self.name}{fields}"


class SavedSecret(_Stored):
    """A change to a Kubernetes Secret. It names keys, never values."""

    op: Literal["create", "update", "delete"]
    path: str
    keys: tuple[str, ...] = ()

    def __str__(self) -> str:
        keys = f" ({', '.join(self.keys)})" if self.keys else ""
        return f"{self.op} Secret {self.path}{keys}"

    def covers(self, other: "SavedSecret") -> bool:
        is_same_kind = (self.op == "delete") == (other.op == "delete")
        return self.path == other.path and is_same_kind and {*other.keys} <= {*self.keys}


class SavedStack(_Stored):
    changes: tuple[SavedChange, ...] = ()
    identity_changes: tuple[str, ...] = ()
    values: dict[str, dict[str, str]] = {}
    code: str = ""
    """A digest of the code that turns the values into resources."""
    secrets: tuple[SavedSecret, ...] = ()
    replaced_records: dict[str, str] = {}
    unseen_secrets: tuple[str, ...] = ()
    """The preview could not compare these, so the items' values alone stand for them."""
    made_after: UpdateMark | None = None
    earlier: tuple[str, ...] = ()
    """The items that the preview's request did not edit."""

    @classmethod
    def of(cls, stack: StackPlan) -> Self:
        changes = (
            SavedChange(op=c.op, type=c.type, name=c.name, item=item.name, fields=sorted(c.fields))
            for item in stack.items
            for c in item.changes
        )
        return cls(
            changes=sorted(changes, key=str),
            identity_changes=stack.identity_changes,
            values=stack.values,
            code=stack.code if stack.changes else "",
            secrets=[
                SavedSecret(op=output.op, path=output.path, keys=output.keys)
                for output in stack.outputs
                if output.target == "kubernetes"
            ],
            replaced_records=stack.replaced_records,
            unseen_secrets=stack.unseen_secrets,
            made_after=stack.made_after,
            earlier=sorted(e.item for e in stack.edits if e.is_earlier and not e.is_own),
        )

    @property
    def item_names(self) -> set[str]:
        return {change.item for change in self.changes} | self.values.keys()

    @property
    def makes_update(self) -> bool:
        """Whether applying it leaves an entry in the stack's history."""
        return bool(self.changes or self.identity_changes or self.values)

    @property
    def has_work(self) -> bool:
        return self.makes_update or bool(self.secrets)

    def differences_to(self, new: "SavedStack") -> Iterator[str]:
        """Describes how `new` departs from what was reviewed. It may write fewer Secrets."""
        old_steps, new_steps = ({*map(str, s.changes), *s.identity_changes} for s in (self, new))
        yield from (f"not reviewed: {step}" for step in sorted(new_steps - old_steps))
        yield from (f"no longer planned: {step}" for step in sorted(old_steps - new_steps))
        stepping = {change.item for change in (*self.changes, *new.changes)}
        for item in sorted(self.values.keys() | new.values.keys()):
            then, now = self.values.get(item), new.values.get(item)
            if then is not None and now is not None:
                yield from _changed_values(item, then, now)
            elif old_steps == new_steps or item not in stepping:
                what = "not reviewed" if then is None else "no longer planned"
                yield f"{what}: {item}: a change of its record"
        if self.code != new.code and old_steps == new_steps:
            yield "another version of Moorings or of the provider made the plan"
        for secret in new.secrets:
            is_unseen = secret.path in self.unseen_secrets
            if not (is_unseen or any(reviewed.covers(secret) for reviewed in self.secrets)):
                yield f"not reviewed: {secret}"

    def without(self, items: Collection[str]) -> "SavedStack":
        changes = tuple(change for change in self.changes if change.item not in items)
        values = {item: found for item, found in self.values.items() if item not in items}
        records = {k: v for k, v in self.replaced_records.items() if k not in items}
        code = self.code if changes else ""
        return self.model_copy(
            update={"changes": changes, "values": values, "code": code, "replaced_records": records}
        )

    def only(self, items: Collection[str]) -> "SavedStack":
        """Returns the changes of these items, and nothing that belongs to the whole stack."""
        part = self.without(self.item_names.difference(items))
        return part.model_copy(update={"identity_changes": (), "secrets": ()})

    def rest_in(self, new: "SavedStack") -> "SavedStack":
        """Returns the part of this plan that `new` still has to do, after an attempt that failed.

        What was half replaced now has to be created, and what was half made has to be updated.
        """
        ops = {(change.type, change.name): change.op for change in self.changes}

        def is_left(change: SavedChange) -> bool:
            op = ops.get((change.type, change.name))
            return op == change.op or (op in ("create", "replace") and change.op not in DESTRUCTIVE)

        def values_left(item: str) -> dict[str, str]:
            then, now = self.values[item], new.values[item]
            return {k: v for k, v in then.items() if k in now or not k.startswith(VICTIM)}

        left = {
            "changes": tuple(filter(is_left, new.changes)),
            "identity_changes": tuple({*self.identity_changes} & {*new.identity_changes}),
            "values": {item: values_left(item) for item in self.values.keys() & new.values.keys()},
            "code": self.code if new.changes else "",
            "replaced_records": new.replaced_records,
        }
        return self.model_copy(update=left)

    def overtaken_in(self, new: "SavedStack") -> Iterator[str]:
        """Describes the items of both plans that another apply has changed in between."""
        for item in sorted(self.values.keys() & new.values.keys()):
            if self.replaced_records.get(item) != new.replaced_records.get(item):
                yield f"{item}: another apply has changed it since the preview"


class SavedPlan(_Stored):
    format_version: Literal[1, 2] = 2
    digest: str
    commit: str | None = None
    merge_request: str | None = None
    is_partial: bool
    """The preview left some stacks out, and so does an apply of this plan."""
    items: tuple[str, ...] = ()
    """With any, the only items that the preview looked at."""
    stacks: dict[str, SavedStack]

    @classmethod
    def of(
        cls,
        plan: Plan,
        *,
        is_partial: bool,
        commit: str | None,
        request: str | None,
        items: tuple[str, ...] = (),
    ) -> Self:
        stacks = _saved_stacks(plan)
        return cls(
            digest=_digest(stacks),
            commit=commit,
            merge_request=request,
            is_partial=is_partial,
            items=items,
            stacks=stacks,
        )

    @classmethod
    def of_shards(cls, shards: Sequence[Self]) -> Self:
        """Returns one plan for those of a preview's parallel jobs."""
        stacks = {name: stack for shard in shards for name, stack in shard.stacks.items()}
        return shards[0].model_copy(update={"stacks": stacks, "digest": _digest(stacks)})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes(), str(path))
        except OSError as error:
            message = f"cannot read the plan: {error.strerror}"
            raise Failure.of("invalid_plan", message, "Check --plan.", Origin(str(path))) from None

    @classmethod
    def parse(cls, data: bytes, file: str) -> Self:
        def fault(message: str, remedy: str, line: int | None = None) -> Failure:
            return Failure.of("invalid_plan", message, remedy, Origin(file, line))

        again = "Make it again with `moorings preview --out`."
        try:
            content = json.loads(decode(data, file))
            version = content.get("format_version") if isinstance(content, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                message = f"a plan of format {version}; this release reads {FORMAT_VERSION}"
                raise fault(message, "Upgrade Moorings.")
            saved = cls.model_validate(content)
        except json.JSONDecodeError as error:
            raise fault(f"not a saved plan: {error.msg}", again, error.lineno) from None
        except (ValidationError, RecursionError):
            raise fault("not a saved plan", again) from None
        if saved.digest != _digest(saved.stacks):
            raise fault("the plan was edited: it no longer matches its digest", again)
        return saved


def plan_digest(plan: Plan) -> str:
    """Returns a digest of the plan's changes, whichever unchanged stacks it lists."""
    return _digest(_saved_stacks(plan))


def _saved_stacks(plan: Plan) -> dict[str, SavedStack]:
    """Returns what to save. A failed stack does nothing, since nobody reviewed its changes."""
    return {
        stack.name: SavedStack() if stack.is_stopped else SavedStack.of(stack)
        for stack in plan.stacks
    }


def _digest(stacks: Mapping[str, SavedStack]) -> str:
    """Hashes what is to be done, and not how or when that was found out."""
    circumstances = {"replaced_records", "unseen_secrets", "made_after", "earlier"}
    changing = {
        name: stack.model_dump(
            mode="json", exclude=circumstances if stack.secrets else {*circumstances, "secrets"}
        )
        for name, stack in stacks.items()
        if stack.has_work
    }
    return hashlib.sha256(json.dumps(changing, sort_keys=True).encode()).hexdigest()


def _changed_values(item: str, then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for path in sorted(then.keys() | now.keys()):
        if path.startswith(UNDONE):
            if path in now and then.get(path) != now[path]:
                yield f"not reviewed: {item}: it undoes an {path}"
        elif then.get(path) != now.get(path):
            yield f"{item}: {path} was {then.get(path, 'unset')}, is now {now.get(path, 'unset')}"
