"""Compares stacks' outputs with Kubernetes and Vault, and writes those that differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from moorings.context import Context
from moorings.contract.desired import Desired
from moorings.contract.integration import Claim
from moorings.contract.state import Ledger
from moorings.engine.planning.output_values import (
    Outputs,
    finished_resources,
    foreseen_resources,
    outputs_of,
    secret_changes_by_records,
)
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.retiring import Retiring, has_old_credentials
from moorings.engine.stacks.edits import with_ledger
from moorings.problems import Failure, Origin, Problem, errors_in
from moorings.publish.kubernetes import KubernetesPublisher, Receipt
from moorings.publish.namespace import Delivery
from moorings.publish.target import OutputChange
from moorings.publish.vault import VaultPublisher
from moorings.settings import Settings
from moorings.support.concurrency import attempt_each

# Read-only credentials may have no right to the outputs; the plan stands without them.
EXCUSED_IN_PREVIEW = ("cluster_denied", "vault_failed", "vault_login_failed")
SKIPPED = "secrets_skipped"


class Publishing:
    """The publish stage for the stacks of one run. Its methods are called from several threads."""

    def __init__(self, context: Context, runs: Sequence[Planned]) -> None:
        base_path = context.settings.vault_output_path
        self._context = context
        self._is_light = context.settings.light
        self._vault = VaultPublisher(context.vault, base_path) if base_path else None
        self._kubernetes = KubernetesPublisher(context)
        # Of all stacks: what one has retired may have passed to another.
        items = [item for run in runs for item in run.prepared.program.items]
        if self._is_light:
            items += [item for run in runs for item in run.state.items.values()]
        absent = [*_claims_of_others(context, runs)]
        self._claimed_paths = {item.output_path for item in items if item.publishes}
        self._claimed_paths |= {claim.path for claim in (*absent, *_spared_claims(context, runs))}
        self._accounts = {run.stack.account_name for run in runs}
        self._kept_secrets = {
            *(claim.secret for claim in absent if claim.secret and not claim.is_for_vault_alone),
            *(item.secret.place for item in items if item.secret),
            *(place for run in runs for place in run.desired.spared_secrets),
            *(place for run in runs for place in run.prepared.program.ledger.released_secrets),
        }

    def preview(self, run: Planned, *, to_apply: bool = True) -> Planned:
        """Adds the outputs that differ. Before an apply, a fault is only a warning.

        Otherwise one cluster that is down would hold up all changes to the cloud.
        """
        outputs, retiring = outputs_of(run, foreseen_resources(run)), Retiring(run)
        delivery = self._delivery(run, outputs, retiring)
        receipt = self._kubernetes.deliver(delivery, "compare")
        changes, failed = self._in_vault(outputs, may_write=False)
        problems = (
            *(
                problem.as_warning() if to_apply or problem.code in EXCUSED_IN_PREVIEW else problem
                for problem in receipt.problems
            ),
            *(problem.as_warning() for problem in _first_of(failed)),
            *_left_alone(receipt, outputs),
            *_going_stale(run, outputs, receipt),
            *retiring.foretell(receipt, failed),
        )
        unseen = _unseen(delivery, receipt)
        # The reviewer of a preview that may not read Secrets must still learn of those that move.
        expected = () if to_apply else secret_changes_by_records(run, delivery)
        inferred = (c for c in expected if c.path in unseen and not _is_skipped(c, receipt))
        return replace(run, plan=run.plan.with_isolated(problems)).with_plan(
            outputs=(*receipt.changes, *inferred, *changes), unseen_secrets=unseen
        )

    def salvage(self, run: Planned) -> Planned:
        """Publishes what a failed apply has finished, since it may have changed a password."""
        has_changed = run.plan.changes and any(i.destination for i in run.prepared.program.items)
        # A resource that fails in every run must not keep another entry's old key active.
        has_run = all(problem.code == "engine_failed" for problem in errors_in(run.plan.problems))
        if not (has_changed or (has_run and has_old_credentials(run.plan))):
            return run
        run = replace(run, state=run.stack.read_again())
        outputs = outputs_of(run, finished_resources(run.state), as_applied=True)
        retiring = Retiring(run)
        delivery = self._delivery(run, outputs, retiring)
        # The retired Secrets are only looked at, for who still reads an old key there.
        retired = delivery.retired if delivery.outgoing else ()
        kept = {*delivery.kept, *(target.place for target in retired)}
        outputs.ledger = Ledger()
        receipt = self._kubernetes.deliver(
            replace(delivery, retired=retired, kept=kept, sweeps=False), "write"
        )
        changes, failed = self._in_vault(outputs, may_write=True)
        plan = replace(run.plan, outputs=(*receipt.changes, *changes))
        run = replace(run, plan=retiring.finish(plan, receipt, failed))
        return run.with_problems((*receipt.problems, *_first_of(failed)))

    def publish(self, run: Planned) -> Planned:
        outputs, retiring = outputs_of(run, run.state.cloud), Retiring(run)
        receipt = self._kubernetes.deliver(self._delivery(run, outputs, retiring), "write")
        changes, failed = self._in_vault(outputs, may_write=True)
        problems = (*receipt.problems, *_first_of(failed), *_left_alone(receipt, outputs))
        foreseen = {problem.as_warning() for problem in problems}
        others = (problem for problem in run.plan.problems if problem not in foreseen)
        warnings = (problem for problem in problems if not problem.is_error)
        plan = replace(
            run.plan, outputs=(*receipt.changes, *changes), problems=(*others, *warnings)
        )
        run = replace(run, plan=retiring.finish(plan, receipt, failed))
        run = run.with_problems([self._with_outlook(run, error) for error in errors_in(problems)])
        paths_too = bool(self._vault and not failed)
        return run.attempt(lambda run: _struck_off(run, receipt, paths_too=paths_too))

    def _delivery(self, run: Planned, outputs: Outputs, retiring: Retiring) -> Delivery:
        integration, frozen = run.stack.integration, run.desired.frozen
        is_all_frozen = bool(frozen) and all(item.key in frozen for item in run.desired.items)
        return Delivery(
            run.stack.account_name,
            (integration.name, integration.old_name),
            outputs.secrets,
            outputs.ledger.retired_secrets,
            self._kept_secrets,
            outputs.check_fresh,
            # A run that looks at no declaration, such as `forget`, knows nothing of spared Secrets.
            sweeps=not (self._is_light or is_all_frozen or run.is_restrained),
            known_accounts={
                *self._accounts,
                *integration.cloud.account_names(self._context.inventory),
            },
            outgoing=retiring.outgoing,
            is_narrowed=bool(run.isolated and run.isolated.unchosen),
        )

    def _in_vault(
        self, outputs: Outputs, *, may_write: bool
    ) -> tuple[list[OutputChange], dict[str, Failure]]:
        """Returns the changes, and the failures by path."""
        if not (vault := self._vault):
            return [], {}
        # Worth a read of the state only where applications depend on the values.
        check_fresh = outputs.check_fresh if outputs.has_readers else None

        def bring_up_to_date(path: str) -> OutputChange | None:
            wanted = outputs.by_path.get(path)
            if may_write:
                return vault.publish(path, wanted, check_fresh)
            return vault.compare(path, wanted)

        retired = {*outputs.ledger.retired_outputs} - self._claimed_paths
        paths = sorted({*outputs.by_path, *retired})
        outcomes = attempt_each(bring_up_to_date, paths)
        return [*filter(None, outcomes.done.values())], outcomes.failed

    def _with_outlook(self, run: Planned, problem: Problem) -> Problem:
        if self._is_light or run.plan.held:
            return problem
        outlook = "The cloud is up to date; the next apply publishes the outputs."
        return replace(problem, remedy=f"{problem.remedy} {outlook}")


def without_a_place_in_vault(desired: Desired, settings: Settings) -> list[Problem]:
    """Returns an error for each item whose outputs, a new password among them, nobody would get."""
    if settings.vault_output_path:
        return []
    return [
        Problem(
            "no_output_path",
            f"the outputs of {item.name} go to Vault alone, and no path there is set",
            "Set `vault_output_path`, or take `vaultOnly` off the namespace.",
            Origin(item.file),
        ).about(item.name)
        for item in desired.items
        if item.is_for_vault_alone and item.key not in desired.frozen
    ]


def _is_skipped(change: OutputChange, receipt: Receipt) -> bool:
    return change.path.partition("/")[0] in receipt.skipped


def _first_of(failures: Mapping[str, Failure]) -> Sequence[Problem]:
    """Returns the first failure only, since all say the same when Vault is down."""
    return next((failure.problems for failure in failures.values()), ())


def _unseen(delivery: Delivery, receipt: Receipt) -> tuple[str, ...]:
    wanted = {secret.target.place for secret in delivery.wanted} - receipt.current
    retired = {target.place for target in delivery.retired} - receipt.settled
    return tuple(sorted(map(str, wanted | retired)))


def _claims_of_others(context: Context, runs: Sequence[Planned]) -> Iterator[Claim]:
    """Yields the declared outputs of the accounts that this run does not see whole."""
    for integration in {run.stack.integration.name: run.stack.integration for run in runs}.values():
        whole = (r for r in runs if r.stack.integration is integration and not r.is_restrained)
        present = {run.stack.account_name for run in whole}
        yield from (c for c in integration.claims(context.inventory) if c.account not in present)


def _spared_claims(context: Context, runs: Sequence[Planned]) -> Iterator[Claim]:
    """Yields the paths that another system writes, which a removed entry may have named too."""
    for run in runs:
        if run.desired.spared_secrets and run.prepared.program.ledger.retired_outputs:
            claims = run.stack.integration.claims(context.inventory)
            yield from (claim for claim in claims if claim.secret in run.desired.spared_secrets)


def _going_stale(run: Planned, outputs: Outputs, receipt: Receipt) -> Iterator[Problem]:
    changing = {item.name for item in run.plan.items if item.op == "update"}
    places = {i.secret.place for i in run.state.items.values() if i.secret and i.name in changing}
    for secret in outputs.secrets:
        if secret.target.place in places & receipt.unreached and None in secret.values.values():
            yield Problem(
                "secret_goes_stale",
                f"this changes values of Secret {secret.target.place}, which this run cannot write",
                "Its users keep the old ones until a run reaches it.",
                secret.origin,
                "warning",
            )


def _left_alone(receipt: Receipt, outputs: Outputs) -> list[Problem]:
    messages = [
        *(
            f"the Secrets on cluster {c} are left alone: {why}"
            for c, why in receipt.skipped.items()
        ),
        *outputs.withheld,
    ]
    return [Problem(SKIPPED, text, severity="warning") for text in messages]


def _struck_off(run: Planned, receipt: Receipt, *, paths_too: bool) -> Planned:
    """Takes the outputs that have been deleted out of the stack's ledger."""
    ledger = run.state.ledger
    remaining = {
        "retired_outputs": () if paths_too else ledger.retired_outputs,
        "retired_secrets": tuple(
            target for target in ledger.retired_secrets if target.place not in receipt.settled
        ),
    }
    if (settled := ledger.model_copy(update=remaining)) == ledger:
        return run
    return replace(run, state=run.stack.store(run.state, with_ledger(run.state, settled)))
