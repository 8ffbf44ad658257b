"""Tells a link that was removed on purpose from one that we merely cannot see."""

from collections.abc import Collection, Iterator, Sequence

from moorings.engine.names import stack_name
from moorings.engine.reach import GONE_CODES, with_forget_hint
from moorings.integrations.vpc_peerings import NAME
from moorings.integrations.vpc_peerings.connections import (
    ClusterEnd,
    Connection,
    Declarations,
    Fault,
    MeshEnd,
    VpcEnd,
)
from moorings.integrations.vpc_peerings.desire import Resolution
from moorings.integrations.vpc_peerings.link import Link
from moorings.inventory import Inventory
from moorings.inventory.models import CLUSTER
from moorings.problems import Origin, Problem


def concerns(
    fault: Fault, account: str, declared: Sequence[Connection], recorded: Sequence[Link]
) -> bool:
    """Whether a fault must stop the account's stack."""
    if fault.account is None:
        return any(fault.clusters & thing.clusters for thing in (*declared, *recorded))  # type: ignore[attr-defined]
    # The faulty edit may be the very one that took the connection out of this stack.
    return fault.account == account or any(
        (link.requester.name, link.connection) == (fault.requester, fault.connection)
        or (len(fault.clusters) == 2 and link.clusters == fault.clusters)
        for link in recorded
    )


def lookup_problems(
    connection: Connection, found: Resolution, recorded: Sequence[Link], forgotten: Collection[str]
) -> Iterator[Problem]:
    for end, failure in found.failed_ends:
        cluster = end.name if isinstance(end, ClusterEnd) else None
        is_known = isinstance(end, ClusterEnd) and _known(connection, end, recorded)
        for problem in failure.problems:
            if cluster in forgotten and problem.code in GONE_CODES and not is_known:
                message = (
                    f"connection {connection.name} is skipped: cluster {cluster} was forgotten"
                )
                yield Problem("forgotten", message, "Remove the connection.", severity="warning")
            else:
                yield with_forget_hint(problem, cluster if is_known else None)
    for end in found.missing_clusters:
        message = (
            f"connection {connection.name}: cluster {end.name} has no VPC "
            f"with {end.cidr} in {end.region}"
        )
        if _known(connection, end, recorded):
            remedy = "Nothing is deleted. Check `network.vpc`, `spec.region` and the role."
            yield with_forget_hint(Problem("vpc_not_found", message, remedy), end.name)
        else:
            remedy = "It is pending, and will be linked once the VPC exists."
            yield Problem("pending", f"{message} yet", remedy, severity="warning")


def _known(connection: Connection, end: ClusterEnd, recorded: Sequence[Link]) -> bool:
    """Any resemblance counts: a cluster may be renamed in the very edit that breaks its lookup."""
    return any(
        link.connection == connection.name
        or any(
            side.cluster
            and (side.name == end.name or (side.cidr, side.region) == (end.cidr, end.region))
            for side in (link.requester, link.accepter)
        )
        for link in recorded
    )


def doubts_about_removal(
    link: Link, account: str, declarations: Declarations, inventory: Inventory
) -> Iterator[Problem]:
    """Reasons not to believe that a recorded link, no longer desired, was removed on purpose."""
    if link.requester.name not in declarations.clusters:
        for problems in declarations.unreadable_clusters.values():
            yield from problems
        document = inventory.documents.get(link.file.removeprefix("data"))
        if document and document.kind != CLUSTER and not document.problems:
            yield Problem(
                "wrong_kind",
                f"this file declared {link.name}, and is now {_kind_in_words(document.kind)}",
                "Restore it. To remove the cluster, delete the file.",
                Origin(link.file, 1),
            )
    for connection in declarations.connections:
        if connection.account != account and is_declared_by(link, connection):
            yield moved(account, connection)


def is_declared_by(link: Link, connection: Connection) -> bool:
    accepter = connection.accepter
    if isinstance(accepter, ClusterEnd):
        return link.clusters == connection.clusters
    if link.requester.name != connection.requester.name:
        return False
    if isinstance(accepter, VpcEnd):
        return link.accepter.vpc_id == accepter.vpc_id
    assert isinstance(accepter, MeshEnd)
    same_account = link.accepter.identity.account_id == accepter.access.account_id
    return same_account and link.connection == connection.name


def moved(holder: str, connection: Connection) -> Problem:
    return Problem(
        "connection_moved",
        f"connection {connection.name} now belongs to {stack_name(NAME, connection.account)}, "
        f"but {stack_name(NAME, holder)} holds its link",
        f"Run `moorings move {connection.name}` to carry it over with no outage, then apply.",
        connection.origin,
    )


def as_aws_has_it(link: Link, recorded: Link | None) -> Link:
    """Swapped sides would replace the link, though traffic does not care who asked for it."""
    if recorded is None:
        return link
    is_reversed = recorded.sides_in_aws[0].vpc_id != link.requester.vpc_id
    return link.model_copy(update={"is_reversed": is_reversed})


def _kind_in_words(kind: str | None) -> str:
    return f"a {kind} file" if kind and kind.startswith("/") else str(kind)
