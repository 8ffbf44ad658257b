"""Keeps a certificate pack that serves hosts until the pack that follows it is active."""

from collections.abc import Callable, Iterator, Sequence

from moorings.integrations.cloudflare.specs import Pack


def with_edition(pack: Pack, held: Sequence[Pack]) -> Pack:
    """Gives a pack with changed terms a new name: a replacement would delete the old at once."""
    namesakes = [old for old in held if old.but(edition=0).label == pack.label]
    same = (old.edition for old in namesakes if old.terms == pack.terms)
    return pack.but(edition=next(same, max((old.edition for old in namesakes), default=-1) + 1))


def still_needed(
    wanted: Sequence[Pack], held: Sequence[Pack], is_active: Callable[[Pack], bool]
) -> Iterator[Pack]:
    """Yields the old packs that still serve a host whose new pack is not active yet."""
    labels = {pack.label for pack in wanted}
    if not (leaving := [old for old in held if old.label not in labels and is_active(old)]):
        return
    served = [pack for pack in wanted if is_active(pack)]
    for old in leaving:
        hosts = {host for pack in wanted for host in pack.hosts if _covers(old, host)}
        hosts |= {host for host in old.hosts if any(_covers(pack, host) for pack in wanted)}
        if not all(any(_covers(pack, host) for pack in served) for host in hosts):
            yield old


def _covers(pack: Pack, host: str) -> bool:
    return host in pack.hosts or f"*.{host.partition('.')[2]}" in pack.hosts
