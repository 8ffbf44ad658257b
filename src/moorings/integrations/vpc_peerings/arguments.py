"""Checks the components' arguments: plain values at once, and outputs as soon as they are known."""

from collections.abc import Callable, Iterable, Mapping
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, TypeVar, get_args

import pulumi

from moorings.inventory.identity import partition_of
from moorings.network.ingress import API_PORT, PortRange, Protocol
from moorings.network.ranges import Cidr
from moorings.support.pulumi_outputs import is_output_as_text, require_plain

T = TypeVar("T")

NamedIds = Mapping[str, pulumi.Input[str]]
"""Ids by a name that the caller chooses. An id may be an output, and a name may not."""
Range = Cidr | str | pulumi.Output[str] | pulumi.Output[Cidr]

NAME_REMEDY = "A resource's name must be known before anything is made, so write it as plain text."


def when_known(function: Callable[..., T], *values: Any) -> T | pulumi.Output[T]:
    """Returns `function(*values)`, which is an output only if one of the values is."""
    if any(isinstance(value, pulumi.Output) for value in values):
        return pulumi.Output.all(*values).apply(lambda known: function(*known))
    return function(*values)


def check_texts(arguments: object) -> None:
    """Refuses each field of a dataclass in which an f-string has swallowed an output."""
    for field, value in vars(arguments).items():
        texts = (*value, *value.values()) if isinstance(value, Mapping) else (value,)
        if any(map(is_output_as_text, texts)):
            raise ValueError(
                f"`{field}` has a Pulumi output formatted into its text. "
                "Pass the output itself, or build the text with `pulumi.Output.format`."
            )


def check_ids(field: str, ids: object, example: str, **others: object) -> None:
    """Requires names for the ids, unless they and the `others` can name a resource themselves."""
    if not isinstance(ids, Mapping):
        remedy = (
            "Resources are named after plain values, and an output is not known in time. "
            f"Choose a name for each id, as in `{field}={example}`."
        )
        for path, value in {field: ids, **others}.items():
            require_plain(value, path, remedy)
        return
    require_plain([*ids], f"{field}.keys()", NAME_REMEDY)
    for name, value in ids.items():
        if not (isinstance(name, str) and name.strip()) or ":" in name:
            raise ValueError(f"{name!r} cannot be a name in `{field}`. Use text without a colon.")
        if not isinstance(value, str | pulumi.Output):
            raise ValueError(f"`{field}[{name!r}]` is not an id. Pass one as in `{example}`.")


def check_unique(field: str, ids: Iterable[object]) -> None:
    plain = [one for one in ids if isinstance(one, str)]
    if repeated := sorted({one for one in plain if plain.count(one) > 1}):
        raise ValueError(f"`{field}` has two names for {repeated[0]}. Keep one.")


def range_in(field: str, value: object) -> Cidr:
    if isinstance(value, IPv4Network | IPv6Network):
        return value
    try:
        if isinstance(value, str) and "/" in value:
            return ip_network(value.strip())
    except ValueError:
        pass
    raise ValueError(
        f"`{field}` is not an address range: {value!r}. Pass one such as 10.2.0.0/16, "
        "or a VPC's `cidr_block`. Its `ipv6_cidr_block` is empty unless it has IPv6."
    )


def ports_of(protocol: Protocol, port: int | None, last_port: int | None) -> PortRange | None:
    """Returns a rule's first and last port, or None for a protocol without ports."""
    if protocol not in get_args(Protocol):
        raise ValueError(f"`protocol` is tcp, udp, icmp or all, not {protocol}")
    if port is None and last_port is not None:
        raise ValueError("`last_port` needs `port`")
    first = API_PORT if port is None and protocol == "tcp" else port
    if (first is None) == (protocol in ("tcp", "udp")):
        raise ValueError(f"{protocol} {'needs a' if first is None else 'takes no'} port")
    if first is None:
        return None
    ports = int(first), int(last_port or first)
    if not (0 <= ports[0] <= ports[1] and 0 < ports[1] < 2**16):
        given = "-".join(map(str, dict.fromkeys(ports)))
        raise ValueError(f"{given} is not a {protocol.upper()} port")
    return ports


def peer_region(own: str, other: str) -> str:
    """Returns the other side's region, if AWS can peer with it."""
    if partition_of(own) != partition_of(other):
        raise ValueError(f"AWS cannot peer across partitions: {own} and {other}")
    return other
