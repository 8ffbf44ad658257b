"""Outputs in Kubernetes: one stack's Secrets on all its clusters."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from moorings.clients.kubernetes_objects import DENIED, LiveSecret
from moorings.context import Context
from moorings.problems import Failure, Problem, errors_in, explained, noted_in
from moorings.publish import ownership, templates
from moorings.publish.clusters import ClusterApi, Clusters, find_cluster
from moorings.publish.namespace import Delivery, Mode, Namespace, WantedSecret
from moorings.publish.readers import Outgoing, Wait
from moorings.publish.target import VAULT_ALONE, OutputChange, SecretPlace, SecretTarget
from moorings.support.concurrency import attempt_each, concurrently
from moorings.support.grouping import grouped

NO_NAMESPACE = "namespace_missing"


@dataclass
class Receipt:
    changes: list[OutputChange] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why wanted Secrets were not looked at, by cluster."""
    settled: set[SecretPlace] = field(default_factory=set)
    """Retired Secrets that later runs need not look at again."""
    unreached: set[SecretPlace] = field(default_factory=set)
    """Wanted Secrets whose namespace was not read."""
    current: set[SecretPlace] = field(default_factory=set)
    """Wanted Secrets that were compared, and written if need be, without a fault."""
    waits: dict[str, list[Wait]] = field(default_factory=dict)
    """What may still need each outgoing credential, by its id."""


@dataclass
class _Visit:
    wanted: list[WantedSecret] = field(default_factory=list)
    retired: list[SecretTarget] = field(default_factory=list)
    receipt: Receipt = field(default_factory=Receipt)
    cluster: ClusterApi | None = None
    namespace: Namespace | None = None
    """None unless it has been read."""

    @property
    def targets(self) -> list[SecretTarget]:
        return [*(secret.target for secret in self.wanted), *self.retired]

    def settle(self) -> None:
        self.receipt.settled = {target.place for target in self.retired}

    def warn(self, code: str, message: str, remedy: str) -> None:
        origin = self.wanted[0].origin if self.wanted else None
        self.receipt.problems.append(Problem(code, message, remedy, origin, "warning"))


class KubernetesPublisher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._clusters = Clusters(context)

    def deliver(self, delivery: Delivery, mode: Mode) -> Receipt:
        """Returns what was done or, in a mode that does not write, what would be."""
        visits: dict[tuple[str, str], _Visit] = defaultdict(_Visit)
        for secret in delivery.wanted:
            visits[secret.target.place[:2]].wanted.append(secret)
        for target in delivery.retired:
            visits[target.place[:2]].retired.append(target)

        def update(key: tuple[str, str]) -> None:
            with noted_in(visits[key].receipt.problems):
                self._update(delivery, visits[key], mode)
            visits[key].receipt.waits = grouped(_users_of(delivery.outgoing, visits[key]))

        attempt_each(update, visits)
        # Prune nothing after an error: the failed write may be an old Secret's replacement.
        so_far = _total(visits)
        # A Secret that has moved stays until it is written in its new namespace.
        waiting = {place.name for place in so_far.unreached}
        if not errors_in(so_far.problems):
            concurrently(lambda visit: self._prune(delivery, visit, waiting), visits.values())
        return _total(visits)

    def _update(self, delivery: Delivery, visit: _Visit, mode: Mode) -> None:
        first = visit.targets[0]
        visit.cluster = cluster = find_cluster(self._context.inventory, first.cluster)
        if cluster is None:
            _give_up_on_cluster(visit)
        elif reason := self._clusters.why_skipped(cluster, delivery.integration_names):
            visit.receipt.skipped = {cluster.name: reason} if visit.wanted else {}
        elif not (visit.wanted or cluster.gives_access):
            # Otherwise a namespace that turns to Vault for lack of a cluster would fail for ever.
            _leave_behind(visit, "its file gives no access to it, so any of these Secrets stay")
        else:
            rendered = self._rendered(visit, is_final=mode == "write")
            # A retired Secret's admin token may have been withdrawn since.
            as_admin = first.as_admin and bool(visit.wanted or cluster.token(as_admin=True))
            api = self._clusters.api(cluster, as_admin=as_admin)
            namespace = Namespace(api, cluster.name, first.namespace, delivery, mode)
            if _can_enter(visit, namespace):
                visit.namespace = namespace
                namespace.update(rendered)

    def _rendered(self, visit: _Visit, *, is_final: bool) -> list[WantedSecret]:
        """Renders the Secrets' templates. One that fails is reported and left as it is."""
        rendered = []
        for secret in visit.wanted:
            target, values = secret.target, secret.values
            with (
                noted_in(visit.receipt.problems),
                explained(f"Secret {target.namespace}/{target.name}"),
            ):
                if problems := [*target.misnamed(values.keys(), secret.origin)]:
                    raise Failure(*problems)
                if is_final and (lacking := sorted(k for k, v in values.items() if v is None)):
                    message = f"the state has no value for {', '.join(lacking)}"
                    raise Failure.of("state_damaged", message, "Run apply again.", secret.origin)
                if target.template:
                    values = templates.foresee(
                        target.template,
                        values,
                        self._context.secrets,
                        secret.origin,
                        secret.untrusted,
                    )
                rendered.append(replace(secret, values=values))
        return rendered

    def _prune(self, delivery: Delivery, visit: _Visit, waiting: Collection[str]) -> None:
        if visit.namespace is None or visit.cluster is None:
            return
        waiting = {*waiting, *visit.namespace.in_use}
        visit.retired = [target for target in visit.retired if target.name not in waiting]
        clusters = self._clusters.names_of(visit.cluster)
        retired = {target.name for target in visit.retired}

        def is_obsolete(secret: LiveSecret) -> bool:
            return (
                (delivery.sweeps or secret.name in retired)
                and secret.name not in waiting
                and not any((c, secret.namespace, secret.name) in delivery.kept for c in clusters)
                and any(ownership.may_delete(secret, t, delivery.account) for t in visit.targets)
            )

        visit.namespace.prune(is_obsolete)
        if not errors_in(visit.namespace.problems):
            visit.settle()


def _users_of(outgoing: Sequence[Outgoing], visit: _Visit) -> Iterator[tuple[str, Wait]]:
    if visit.namespace:
        yield from visit.namespace.users_of(outgoing)
        return
    unread = [target for target in visit.retired if target.place not in visit.receipt.settled]
    for old, target in product(outgoing, unread):
        if target.name == old.place.name:
            reason = f"its earlier Secret {target.place} could not be looked at"
            yield old.id, Wait(reason, "Let an apply reach that namespace.")


def _give_up_on_cluster(visit: _Visit) -> None:
    if visit.wanted:
        message, remedy = "no file describes it", f"Restore it. {VAULT_ALONE}"
        raise Failure.of("no_cluster_access", message, remedy, visit.wanted[0].origin)
    _leave_behind(visit, "its file is gone, so these Secrets stay")


def _leave_behind(visit: _Visit, why: str) -> None:
    names = ", ".join(target.name for target in visit.retired)
    message = f"{why} in {visit.targets[0].namespace}: {names}"
    visit.warn("secrets_left_behind", message, "If the cluster still exists, delete them by hand.")
    visit.settle()


def _can_enter(visit: _Visit, namespace: Namespace) -> bool:
    try:
        if namespace.read({target.name for target in visit.targets}):
            return True
    except Failure as failure:
        # Rights end when a namespace is given up, which must not fail its account for ever.
        if visit.wanted or failure.problems[0].code != DENIED:
            raise
        remedy = "Old Secrets may be left there; each run tries again."
        visit.warn("secrets_left_behind", str(failure), remedy)
        return False
    if visit.wanted:
        message = f"there is no namespace {visit.targets[0].namespace}"
        visit.warn(NO_NAMESPACE, message, "The first apply after it is made publishes there.")
    visit.settle()
    return False


def _total(visits: dict[tuple[str, str], _Visit]) -> Receipt:
    total = Receipt()
    for (cluster, namespace), visit in sorted(visits.items()):
        problems = [*visit.receipt.problems]
        if visit.namespace:
            total.changes += (change for _, change in sorted(visit.namespace.changes.items()))
            problems += visit.namespace.problems
            total.current |= {SecretPlace(cluster, namespace, n) for n in visit.namespace.current}
        else:
            total.unreached |= {secret.target.place for secret in visit.wanted}
        origin = visit.cluster.at("serverUrl") if visit.cluster else None
        total.problems += (
            problem.or_at(origin)
            for problem in Failure(*problems).while_(f"cluster {cluster}").problems
        )
        total.skipped |= visit.receipt.skipped
        total.settled |= visit.receipt.settled
        for old, waits in visit.receipt.waits.items():
            total.waits.setdefault(old, []).extend(waits)
    # A cluster that is down says so once, not for each namespace.
    total.problems = list(dict.fromkeys(total.problems))
    return total
