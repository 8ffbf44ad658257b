"""Engine runs in a process of their own, one at a time, since the Pulumi SDK keeps global state.

Each line on stdin names a `Job`'s file and its environment. For each job it writes `StepDone`s and
one `Outcome` to stdout. The end of stdin is an interrupt: a worker whose run was killed drains and
stops.
"""

import asyncio
import contextlib
import contextvars
import gc
import importlib
import json
import os
import pickle
import re
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pulumi
from pulumi import automation

from moorings.contract.keys import ResourceKey, key_in
from moorings.contract.names import PROVIDER_TYPE, name_in
from moorings.contract.resource import MASK, UNKNOWN, masked
from moorings.engine.automation import plan_file
from moorings.engine.automation.create_log import CreateLog
from moorings.engine.automation.jobs import Job, Locked, Outcome, Step, StepDone
from moorings.engine.automation.orders import Orders
from moorings.engine.automation.pulumi_cli import LOCKED, PulumiCli, known_cause, reason_for
from moorings.engine.automation.scratch import holding
from moorings.engine.program import Program
from moorings.problems import Failure, Problem
from moorings.support.interpreter import collect_less_often

_LOGICAL = ("same", "replace")
_COLOUR = re.compile(r"<\{%.*?%\}>")
_SUMMARIES = ("update failed", "preview failed", "update canceled", "preview canceled")
_UNREACHED = re.compile("expected resource operations for (.*) but none were seen")
_ONE_CHECKPOINT = {"PULUMI_SKIP_CHECKPOINTS": "true", "PULUMI_EXPERIMENTAL": "true"}
_PLAN_AGAIN = "The cloud changed after the plan was made. Run again to see the new plan."
_SOME_UNREPORTED = Problem(
    "engine_failed",
    "some of the engine's events were lost, so more may have been done than is listed",
    "`moorings preview` shows what is left to do.",
)


class _Events:
    """Collects the engine's events. It never raises, since the SDK would then lose events."""

    def __init__(
        self,
        send: Callable[[object], None],
        owners: Mapping[ResourceKey, str] = {},
        may_go_on: Callable[[], bool] = lambda: False,
    ) -> None:
        self.may_go_on = may_go_on
        self.planned: list[Step] = []
        self.done: list[Step] = []
        self.errors: list[Problem] = []
        self.unreached: dict[str, Problem] = {}
        """By URN, planned steps that never ran. Beside another error, they only bury the cause."""
        self.refusal: Problem | None = None
        self.is_complete = False
        self.has_gaps = False
        self.refresh_found_changes = False
        self.refresh_dropped_resources = False
        self.refreshed: dict[ResourceKey, dict[str, Any]] = {}
        self.messages: dict[str, str] = {}
        """The errors of steps, by URN."""
        self.creates = CreateLog()
        self._next = 0
        self._begun: set[str] = set()
        self._computed: dict[str, set[str]] = {}
        self._predicted: dict[str, dict[str, Any]] = {}
        self._accounts: dict[str, str] = {}
        self._send = send
        self._owners = owners

    def take(self, event: automation.EngineEvent) -> None:
        self.creates.take(event)
        if event.resource_pre_event:
            step = _step(event.resource_pre_event.metadata)
            if PROVIDER_TYPE in (provider := event.resource_pre_event.metadata.provider or ""):
                self._accounts[step.urn] = f" in account {name_in(provider)[:12]}"
            if step.op == "refresh":
                self._begun.discard(step.urn)
            else:
                self._begun.add(step.urn)
                self.planned.append(step)
        elif event.res_outputs_event:
            self._take_end(event.res_outputs_event.metadata)
        elif event.summary_event:
            self.is_complete = True
        elif (found := event.diagnostic_event) and found.severity == "error":
            self._take_error(found.urn, " ".join(_COLOUR.sub("", found.message).split()))
        elif (broken := event.policy_event) and broken.enforcement_level == "mandatory":
            self._take_violation(broken)
        # Each start of the engine counts from 0.
        self.has_gaps |= event.sequence not in (0, self._next)
        self._next = event.sequence + 1

    def foreseen(self) -> list[Step]:
        """Returns a preview's steps, without the fields that only follow from a change."""

        def foreseen(step: Step) -> Step:
            own = tuple(f for f in step.fields if f not in self._computed.get(step.urn, ()))
            predicted = self._predicted.get(step.urn, {})
            return replace(step, fields=own or step.fields, predicted=predicted)

        return [*map(foreseen, self.planned)]

    def unended(self) -> dict[ResourceKey, str]:
        """Returns the resources with a step that began and did not end well, with its error."""
        ended = {(step.urn, step.op) for step in self.done}
        cut = (s for s in self.planned if (s.urn, s.op) not in ended and s.op not in _LOGICAL)
        return {key_in(step.urn): self.messages.get(step.urn, "") for step in cut}

    def spared(self) -> dict[ResourceKey, str]:
        """Returns the lighter step that each resource took in place of its planned replacement.

        An input that a preview cannot know may turn out unchanged. The engine then does less than
        it planned, finishes all else, and fails because the replacement's other steps are left.
        """
        taken = {step.urn: step.op for step in self.done if step.op in ("same", "update")}
        if self.errors or self.has_gaps or not self.unreached.keys() <= taken.keys():
            return {}
        return {key_in(urn): taken[urn] for urn in self.unreached}

    def _take_end(self, metadata: automation.StepEventMetadata) -> None:
        # A refresh ends under the name of what it found, such as "delete".
        if metadata.urn not in self._begun:
            old, new = metadata.old, metadata.new
            self.refresh_found_changes |= not (old and new and _known(old) == _known(new))
            self.refresh_dropped_resources |= new is None
            if old and new and (changed := _changed_outputs(old.outputs, new.outputs)):
                self.refreshed[key_in(metadata.urn)] = changed
        else:
            self._computed.setdefault(metadata.urn, set()).update(_computed_in(metadata))
            self.done.append(_step(metadata))
            if self.done[-1].op == "update" and metadata.new:
                self._predicted[metadata.urn] = masked(metadata.new.outputs or {})
            self._send(StepDone(self.done[-1]))

    def _take_violation(self, broken: automation.PolicyEvent) -> None:
        urn, reason = broken.resource_urn, " ".join(_COLOUR.sub("", broken.message).split())
        policy = f"policy {broken.policy_name} of {broken.policy_pack_name}"
        message = f"{name_in(urn) if urn else 'the stack'} breaks {policy}: {reason}"
        remedy = "Change the entry, or ask the administrators of the Pulumi organization."
        problem = Problem("policy_violated", message, remedy)
        owner = self._owners.get(key_in(urn)) if urn else None
        self.errors.append(problem.about(owner) if owner else problem)

    def _take_error(self, urn: str | None, message: str) -> None:
        if message in _SUMMARIES:
            return
        if found := _UNREACHED.search(message):
            self.unreached[found[1]] = Problem("plan_outdated", message, _PLAN_AGAIN)
        elif "violates plan" in message or "not allowed by the plan" in message:
            self.errors.append(Problem("plan_outdated", message, _PLAN_AGAIN))
        else:
            subject = f"{name_in(urn)}{self._accounts.get(urn, '')}: " if urn else ""
            remedy = "Mend the cause and run again; what was done is kept."
            owner = self._owners.get(key_in(urn)) if urn else None
            self.messages[urn or ""] = message
            problem = Problem("engine_failed", subject + message, remedy)
            self.errors.append(problem.about(owner) if owner else problem)


def _known(state: automation.StepEventStateMetadata) -> tuple[object, ...]:
    """Returns all that a refresh may change in a resource, and that the plan is made from."""
    return state.inputs, state.outputs, state.init_errors or None


def _computed_in(metadata: automation.StepEventMetadata) -> set[str]:
    """Returns the outputs that the provider will fill in, and that no program has given."""
    old, new = metadata.old, metadata.new
    given = {*((old and old.inputs) or ()), *((new and new.inputs) or ())}
    outputs = (new and new.outputs) or {}
    return {name for name, value in outputs.items() if value == UNKNOWN} - given


def _changed_outputs(
    old: Mapping[str, Any] | None, new: Mapping[str, Any] | None
) -> dict[str, Any]:
    before, after = masked(old or {}), masked(new or {})
    return {k: v for k, v in after.items() if v != before.get(k) and MASK not in json.dumps(v)}


def _step(metadata: automation.StepEventMetadata) -> Step:
    step = Step(metadata.op.value, metadata.urn, metadata.type, tuple(metadata.diffs or ()))
    if step.op in ("same", "refresh"):
        return step
    # A current engine reveals secrets in the events of a preview that saves its plan.
    old, new = metadata.old, metadata.new
    live, wanted = masked((old and old.outputs) or {}), masked((new and new.inputs) or {})
    return replace(step, live=live, wanted=wanted, forcing=tuple(metadata.keys or ()))


class _Stack(automation.Stack):
    """The SDK's stack, without the extra commands that it runs around an update."""

    def __init__(self, name: str, workspace: automation.Workspace) -> None:
        # Every command names its stack. Selecting it only leaves a file in the Pulumi home.
        self.name, self.workspace = name, workspace

    def outputs(self) -> automation.OutputMap:
        return {}

    def info(self, show_secrets: bool = False) -> Any:
        return {}


def _program(job: Job, events: _Events) -> Callable[[], Awaitable[None]]:
    # The provider's SDK takes as long to import as the engine takes to start.
    loading = ThreadPoolExecutor(1).submit(_import_sdk_modules, job.program)

    async def run() -> None:
        if job.asks_once_locked and not events.may_go_on():
            message = f"another run has changed stack {job.stack} meanwhile"
            events.refusal = Problem("state_changed", message, "Run again to see the new plan.")
            raise pulumi.RunError(message)
        loading.exception()
        job.program.write_files(job.folder)
        job.program.run()
        # Lets the registrations start. Else the SDK waits for them in quadratic time.
        await asyncio.sleep(0)

    return run


def _import_sdk_modules(program: Program) -> None:
    """Imports the modules that the program needs, such as `pulumi_aws.ec2` for a route."""
    for token in {key.type for item in program.items for key in item.resources()}:
        package, module = re.split("[:/]", token)[:2]
        with contextlib.suppress(ImportError):
            vars(importlib.import_module(f"pulumi_{package}.{module}"))


def _deploy(job: Job, cli: PulumiCli, events: _Events) -> None:
    workspace = automation.LocalWorkspace(
        work_dir=str(job.folder),
        program=None if job.action == "refresh" else _program(job, events),
        env_vars={**os.environ, **(_ONE_CHECKPOINT if job.skips_checkpoints else {})},
        pulumi_command=cast(automation.PulumiCommand, cli),
    )
    stack = _Stack(job.stack, workspace)
    parallel = job.program.cloud.parallel_steps
    if job.action == "refresh":
        stack.refresh(parallel=parallel, color="never", on_event=events.take)
        return
    deploy = stack.preview if job.action == "preview" else stack.up
    deploy(
        plan=str(job.plan_file) if job.plan_file else None,
        refresh=job.refresh or None,
        message=job.message or None,
        target=list(job.targets) or None,
        parallel=parallel,
        color="never",
        suppress_outputs=True,
        on_event=events.take,
    )


def _clear_the_way(job: Job, cli: PulumiCli, events: _Events) -> None:
    """Runs the deletions that cannot wait as a separate update, and takes them off the plan."""
    assert job.plan_file is not None
    planned = plan_file.planned_in(job.plan_file)
    # None are left when the job is sent again because its second update met a lock.
    if not (urns := tuple(urn for urn in job.deleted_first if (urn, "delete") in planned)):
        return
    own_plan = job.plan_file.with_name("clearing.json")
    program = replace(job.program, items=())
    clearing = replace(job, program=program, plan_file=own_plan, refresh=False, targets=urns)
    # Targets alone would not hold it to these: a `*` in one matches other resources too.
    rehearsal = _Events(lambda message: None)
    try:
        _deploy(replace(clearing, action="preview"), cli, rehearsal)
    finally:
        events.errors += rehearsal.errors
    doing = plan_file.planned_in(own_plan)
    doing -= plan_file.held_back(doing, urns)
    plan_file.require_same(doing, {(urn, op) for urn, op in planned if urn in urns})
    _deploy(clearing, cli, events)
    events.is_complete = False
    plan_file.strike(job.plan_file, urns)


def _settle_plan(job: Job, events: _Events) -> None:
    """Fails unless the events, which the gate judges, match the file, which `up` follows."""
    assert job.plan_file is not None
    planned, judged = plan_file.planned_in(job.plan_file), plan_file.reported_in(events.planned)
    # A replacement can take a resource with it that is no target, so a gap excuses nothing.
    if not events.has_gaps:
        planned -= plan_file.held_back(planned - judged, job.targets)
    plan_file.require_same(planned, judged)
    plan_file.free_outputs(job.plan_file)


def _run(
    job: Job, cli: PulumiCli, send: Callable[[object], None], may_go_on: Callable[[], bool]
) -> Outcome:
    if job.action == "trace":
        from moorings.engine.automation.trace import trace

        # On Pulumi Cloud the name has the organization before it, and a URN has not.
        return Outcome(entries=trace(job.stack.rpartition("/")[2], job.program, job.stored))
    events = _Events(send, job.owners, may_go_on)
    problems: list[Problem] = []
    try:
        if job.deleted_first:
            _clear_the_way(job, cli, events)
        _deploy(job, cli, events)
        if not events.is_complete:
            problems = [Problem("engine_failed", "the engine's events ended early", "Run again.")]
        elif job.action == "preview":
            _settle_plan(job, events)
    except Failure as failure:
        problems = list(failure.problems)
    except automation.ConcurrentUpdateError as error:
        problems = [Problem(LOCKED, reason_for(error), "Wait for that run, then run again.")]
    except automation.CommandError as error:
        message = f"pulumi {job.action} failed: {reason_for(error)}"
        unexplained = [Problem("engine_failed", message, "Mend the cause and run again.")]
        known = known_cause(error, job.stack)
        if known or not events.spared():
            unreached = [*events.unreached.values()]
            problems = [known] if known else events.errors or unreached or unexplained
    if events.refusal:
        problems = [events.refusal]
    if problems and events.has_gaps and job.action == "up":
        problems = [*problems, _SOME_UNREPORTED]
    steps = events.foreseen() if job.action == "preview" else events.done
    # The plan file says nothing of the refresh, so a lost event is taken to have told of a change.
    is_refresh_unknown = job.refresh and events.has_gaps
    return Outcome(
        tuple(steps),
        tuple(problems),
        events.refresh_found_changes or is_refresh_unknown,
        events.refresh_dropped_resources or is_refresh_unknown,
        refreshed=events.refreshed,
        begun=events.unended() if job.action == "up" else {},
        has_gaps=events.has_gaps or (bool(events.planned) and not events.is_complete),
        attempts=events.creates.attempts() if job.action == "up" else (),
        spared=events.spared(),
    )


def main() -> None:
    collect_less_often()
    # The SDK sends the engine a dozen of these for each resource, and waits for each.
    pulumi.log.debug = lambda *args, **kwargs: None
    replies = os.dup(1)
    os.dup2(2, 1)
    lock = threading.Lock()

    def send(message: object) -> None:
        with (
            lock,
            contextlib.suppress(BrokenPipeError),
            open(replies, "wb", closefd=False) as stream,
        ):
            pickle.dump(message, stream)

    def may_go_on() -> bool:
        send(Locked())
        return orders.answer()

    orders = Orders()
    for number, line in enumerate(iter(orders.lines.get, b"")):
        if number:
            gc.collect()
        file, env = json.loads(line)
        os.environ.clear()
        os.environ.update(env)
        job: Job = pickle.loads(Path(file).read_bytes())
        with holding(job.folder.parent):
            # The SDK's settings, which a trace changes, belong to the context.
            send(contextvars.copy_context().run(_run, job, orders.cli_for(job), send, may_go_on))


if __name__ == "__main__":
    main()
