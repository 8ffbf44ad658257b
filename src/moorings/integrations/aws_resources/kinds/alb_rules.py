"""A load balancer's rules: what files may say, what AWS would refuse, and what a rule does."""

from collections import Counter
from collections.abc import Collection, Iterator
from ipaddress import ip_network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from moorings.integrations.aws_resources.arguments import Arguments, Many, One
from moorings.inventory.base import Fault
from moorings.inventory.values import Capitals, Exact, Text, matching

_ALL_WEIGHT = 100
_MOST_VALUES = 5
_MOST_TARGETS = 5
_LONGEST_BODY = 1024


def _range(written: str) -> str:
    try:
        network = ip_network(written, strict=False)
    except ValueError:
        raise Fault(
            f"`{written[:60]}` is not a CIDR range", "Write one such as 10.0.0.0/8."
        ) from None
    if str(network) != written.lower():
        raise Fault(f"`{written}` is not a range as AWS writes it", f"Did you mean `{network}`?")
    return str(network)


Range = Annotated[str, AfterValidator(_range)]
Port = Annotated[int, Field(ge=1, le=65535)]
Protocol = Literal["HTTP", "HTTPS"]


class QueryPair(Arguments):
    key: Text | None = None
    value: Text


class Condition(Arguments):
    type: Literal["host-header", "http-request-method", "path-pattern", "source-ip", "query-string"]
    """Names the one list that it takes, with underscores."""
    host_header: Many[Text] | None = None
    http_request_method: Many[Capitals] | None = None
    path_pattern: Many[Text] | None = None
    source_ip: Many[Range] | None = None
    query_string: Many[QueryPair] | None = None

    @property
    def field(self) -> str:
        return self.type.replace("-", "_")

    @property
    def words(self) -> list[str]:
        """Returns the values, one of which a request must have."""
        if self.query_string:
            return [f"{pair.key or '*'}={pair.value}" for pair in self.query_string]
        return [*(getattr(self, self.field) or ())]

    def as_block(self) -> dict[str, Any]:
        if self.query_string:
            return {"query_strings": [pair.inputs() for pair in self.query_string]}
        return {self.field: {"values": self.words}}


class Share(Arguments):
    target: Text
    """The `name` of one of the entry's `targets`."""
    weight: Annotated[int, Field(ge=0, le=_ALL_WEIGHT)]


class Forward(Arguments):
    target_group: Many[Share]
    """Up to five, whose weights add up to 100."""


class FixedResponse(Arguments):
    content_type: Literal[
        "text/plain", "text/css", "text/html", "application/javascript", "application/json"
    ]
    message_body: Exact
    status_code: Annotated[str, matching(r"[245]\d\d", "a status", "Use 2XX, 4XX or 5XX.")]


class Redirect(Arguments):
    status_code: Literal["HTTP_301", "HTTP_302"]
    host: Text | None = None
    path: Annotated[str, matching(r"/.*", "a path", "Start it with a slash.")] | None = None
    port: Port | None = None
    protocol: Literal["HTTPS", "#{protocol}"] | None = None
    query: str | None = None


class Action(Arguments):
    type: Literal["forward", "fixed-response", "redirect"]
    """Names the one mapping that it takes, with underscores."""
    forward: One[Forward] | None = None
    fixed_response: One[FixedResponse] | None = None
    redirect: One[Redirect] | None = None

    @property
    def field(self) -> str:
        return self.type.replace("-", "_")

    @property
    def shares(self) -> tuple[Share, ...]:
        return self.forward.target_group if self.forward else ()


class Rule(Arguments):
    condition: Many[Condition]
    """A request must meet all of them."""
    action: One[Action]

    def in_words(self) -> str:
        action = self.action
        when = " and ".join(f"{one.type} {' or '.join(one.words)}" for one in self.condition)
        if action.fixed_response:
            return f"answers {when} with {action.fixed_response.status_code}"
        if action.redirect:
            parts = action.redirect.inputs().items()
            return f"redirects {when} ({', '.join(f'{key} {value}' for key, value in parts)})"
        return f"sends {when} to {', '.join(f'{s.target} ({s.weight}%)' for s in action.shares)}"

    def faults(self, targets: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yields the message and the remedy for each thing that AWS would refuse."""
        blocks: list[Condition | Action] = [*self.condition, self.action]
        for block in blocks:
            if {key for key, value in block.inputs().items() if value} != {"type", block.field}:
                yield f"`type: {block.type}` takes just `{block.field}`", "Give it that, no other."
        if not 0 < (number := sum(len(one.words) for one in self.condition)) <= _MOST_VALUES:
            yield f"a rule has {number} values to match", f"AWS takes 1 to {_MOST_VALUES}."
        for kind, uses in Counter(one.type for one in self.condition).items():
            if uses > 1 and kind != "query-string":
                yield f"a rule has two {kind} conditions", "List the values in one."
        yield from self._action_faults(targets)

    def _action_faults(self, targets: Collection[str]) -> Iterator[tuple[str, str]]:
        action = self.action
        named = [share.target for share in action.shares]
        for name in (name for name in named if name not in targets):
            yield f"there is no target `{name}`", f"Use one of {', '.join(targets)}."
        if len({*named}) < len(named) or len(named) > _MOST_TARGETS:
            yield "AWS refuses this rule's targets", f"List up to {_MOST_TARGETS}, each once."
        if action.forward and (total := sum(s.weight for s in action.shares)) != _ALL_WEIGHT:
            yield f"a rule's weights add up to {total}", f"Make that {_ALL_WEIGHT}."
        if action.fixed_response and len(action.fixed_response.message_body) > _LONGEST_BODY:
            yield "a `message_body` is too long", f"AWS takes {_LONGEST_BODY} characters."
        if (to := action.redirect) and not (to.host or to.path or to.port not in (None, 443)):
            yield "this redirect leads back to itself", "Give it a `host`, `path` or other `port`."
