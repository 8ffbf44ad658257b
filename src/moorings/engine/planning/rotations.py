"""Holds back each rotation whose new credential could not reach those who use the old one."""

from collections.abc import Iterator

from moorings.contract.credentials import Carrier, Rotation
from moorings.contract.desired import Desired
from moorings.engine.planning.isolation import Restraints
from moorings.engine.planning.output_values import unapplied_templates
from moorings.engine.planning.outputs import EXCUSED_IN_PREVIEW, SKIPPED
from moorings.engine.stacks.stack import Stack
from moorings.problems import Failure, Problem, errors_in
from moorings.publish.kubernetes import NO_NAMESPACE, KubernetesPublisher
from moorings.publish.namespace import FOREIGN, IMMUTABLE, Delivery, WantedSecret
from moorings.publish.templates import INVALID_TEMPLATE
from moorings.publish.vault import VaultPublisher
from moorings.support.concurrency import concurrently

# These would stop an apply too, whatever its credentials and wherever it runs.
_CERTAIN = (FOREIGN, IMMUTABLE, INVALID_TEMPLATE, NO_NAMESPACE, SKIPPED)
_FORCE = "--force-password-reset"


def hold_back_undeliverable(
    stack: Stack, desired: Desired, restraints: Restraints, *, to_apply: bool
) -> None:
    """Tries each rotation's outputs without writing, and changes `desired` before it is planned."""
    if not (rotations := [r for r in desired.rotations if not restraints.spares(r.bound)]):
        return
    settings, trial = stack.context.settings, _Trial(stack, desired)

    def is_certain(obstacle: Problem) -> bool:
        if settings.is_read_only:
            return obstacle.code in _CERTAIN
        return to_apply or obstacle.code not in EXCUSED_IN_PREVIEW

    found = concurrently(trial.obstacles, rotations)
    for rotation, obstacles in zip(rotations, found, strict=True):
        if settings.force_password_reset:
            desired.problems += (_forced(rotation, obstacle) for obstacle in obstacles)
        elif certain := [*filter(is_certain, obstacles)]:
            rotation.hold_back()
            desired.held += (_held(rotation, obstacle) for obstacle in certain)
        else:
            desired.problems += (_in_doubt(rotation, obstacle) for obstacle in obstacles)


class _Trial:
    def __init__(self, stack: Stack, desired: Desired) -> None:
        self._stack = stack
        self._spared = frozenset(desired.spared_secrets)
        self._settings = stack.context.settings
        self._kubernetes = KubernetesPublisher(stack.context)

    def obstacles(self, rotation: Rotation) -> list[Problem]:
        found: list[Problem] = []
        for carrier in rotation.carriers:
            found += (*self._in_kubernetes(carrier, rotation), *self._in_vault(carrier))
        return list(dict.fromkeys(found))

    def _in_kubernetes(self, carrier: Carrier, rotation: Rotation) -> Iterator[Problem]:
        stack, is_reader = self._stack, self._settings.is_read_only
        if (target := carrier.item.destination) is None:
            return
        if target.place in self._spared:
            message = f"Secret {target.place} is left to another system"
            yield Problem(SKIPPED, message, "Give its entry a Secret that Moorings manages.")
            return
        if target.vault_only:
            return
        distrusts = stack.context.distrusts_templates
        untrusted = unapplied_templates(stack.state, carrier.item) if distrusts else frozenset()
        delivery = Delivery(
            stack.account_name,
            (stack.integration.name, stack.integration.old_name),
            [WantedSecret(target, carrier.values, rotation.origin, untrusted)],
            retired=(),
            kept=(),
            check_fresh=lambda: None,
            sweeps=False,
            known_accounts=stack.integration.cloud.account_names(stack.context.inventory),
        )
        receipt = self._kubernetes.deliver(delivery, "compare" if is_reader else "rehearse")
        yield from errors_in(receipt.problems)
        for why in receipt.skipped.values():
            remedy = "Run without --internal or --external, with the cluster enabled."
            yield Problem(SKIPPED, f"Secret {target.place} is left alone: {why}", remedy)
        if self._has_predecessor(carrier):
            remedy = "Make the namespace."
            missing = (problem for problem in receipt.problems if problem.code == NO_NAMESPACE)
            yield from (Problem(NO_NAMESPACE, problem.message, remedy) for problem in missing)

    def _has_predecessor(self, carrier: Carrier) -> bool:
        """Returns True if the Secret has moved. The old one is in use until the new one exists."""
        state, target = self._stack.state, carrier.item.secret
        assert target is not None
        recorded = state.items.get(carrier.item.key)
        earlier = [old for old in state.ledger.retired_secrets if old.name == target.name]
        return bool(
            earlier or (recorded and recorded.secret and recorded.secret.place != target.place)
        )

    def _in_vault(self, carrier: Carrier) -> Iterator[Problem]:
        """Yields what would stop the write to Vault. Any output path may have readers."""
        if not (base_path := self._settings.vault_output_path):
            return
        vault = VaultPublisher(self._stack.context.vault, base_path)
        try:
            (vault.read if self._settings.is_read_only else vault.rehearse)(
                carrier.item.output_path
            )
        except Failure as failure:
            yield from failure.problems


def _held(rotation: Rotation, obstacle: Problem) -> Problem:
    return Problem(
        "credential_held",
        f"{rotation.subject} is held back, since it could not be published: {obstacle.message}",
        f"{obstacle.remedy} The entry stays as it was applied, and the next apply tries again. "
        f"In an emergency, {_FORCE} goes ahead and locks its users out.",
        rotation.origin,
        items=tuple(carrier.item.name for carrier in rotation.carriers),
    )


def _in_doubt(rotation: Rotation, obstacle: Problem) -> Problem:
    return Problem(
        "credential_unchecked",
        f"this preview cannot tell whether {rotation.subject} can be published: {obstacle.message}",
        "An apply checks that first, and holds the entry back if it meets the same fault.",
        rotation.origin,
        "warning",
    )


def _forced(rotation: Rotation, obstacle: Problem) -> Problem:
    return Problem(
        "credential_forced",
        f"{rotation.subject} goes ahead by {_FORCE}, and cannot be published: {obstacle.message}",
        f"{obstacle.remedy} Its users are locked out until an apply has published it.",
        rotation.origin,
        "warning",
    )
