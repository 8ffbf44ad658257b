"""Reads CloudTrail's event history, within its limit of two requests a second."""

import json
import shlex
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from moorings.clients.aws import Aws
from moorings.inventory.identity import Identity, partition_of
from moorings.problems import Denied
from moorings.support.concurrency import Once

ACTION = "cloudtrail:LookupEvents"
PAGE_SIZE = 50
MOST_PAGES = 10

GLOBAL_SERVICES = ("cloudfront", "iam", "route53")
"""Their calls are logged in one region of each partition."""

_PER_SECOND = 2
_IAM_REGIONS = {"aws": "us-east-1", "aws-us-gov": "us-gov-west-1", "aws-cn": "cn-north-1"}
_READING_VERBS = ("Describe", "Get", "Head", "List")


class Lookup(NamedTuple):
    """A question to one account's history in one region. It can have only one attribute."""

    region: str
    attribute: str
    value: str

    @property
    def command(self) -> str:
        # As JSON, since a name may hold the commas and equals signs of the CLI's shorthand.
        asked = [{"AttributeKey": self.attribute, "AttributeValue": self.value}]
        words = (
            "--region",
            self.region,
            "--lookup-attributes",
            json.dumps(asked, separators=(",", ":")),
        )
        return shlex.join(("aws", "cloudtrail", "lookup-events", *words))


@dataclass(frozen=True)
class Event:
    id: str
    time: datetime
    service: str
    call: str
    is_write: bool
    """False for a call that only reads, and for one that failed."""
    principal: str
    """The ARN of a user or role, or the name of an AWS service."""
    session: str | None
    user_agent: str
    names: frozenset[str] = field(repr=False)
    """Its resources and each text among its parameters. Only for matching: some are private."""
    parameters: frozenset[str] = field(default=frozenset(), repr=False)
    """The names of its parameters at any depth, in lower case."""


def logged_in(service: str, region: str) -> str:
    """Returns the region whose history has the calls to a resource of this region."""
    return _IAM_REGIONS[partition_of(region)] if service in GLOBAL_SERVICES else region


class _Pace:
    """Lets the requests to one account and region through one by one, two a second."""

    def __init__(self, clock: Callable[[], float], sleep: Callable[[float], None]) -> None:
        self._clock, self._sleep = clock, sleep
        self._lock = threading.Lock()
        self._ends: deque[float] = deque(maxlen=_PER_SECOND)
        self._denials: dict[Identity, Denied] = {}

    def run(self, identity: Identity, request: Callable[[], Any]) -> Any:
        with self._lock:
            if denial := self._denials.get(identity):
                raise denial
            # From the answers, since a request can arrive at any time before its own.
            if len(self._ends) == _PER_SECOND:
                self._sleep(max(0, self._ends[0] + 1 - self._clock()))
            try:
                return request()
            except Denied as denied:
                self._denials[identity] = denied
                raise
            finally:
                self._ends.append(self._clock())


class CloudTrail:
    """Asks for each page once, whichever threads need it."""

    def __init__(
        self,
        aws: Aws,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._aws = aws
        self._pace: Once[str, str, _Pace] = Once(lambda account, region: _Pace(clock, sleep))
        self._page: Once[Identity, Lookup, str, tuple[list[Event], str]] = Once(self._read_page)

    def search(
        self,
        identity: Identity,
        lookup: Lookup,
        is_wanted: Callable[[Event], bool],
        since: datetime | None = None,
    ) -> tuple[Event | None, bool]:
        """Returns the newest wanted event, and whether the search ended at `MOST_PAGES`."""
        token = ""
        for _ in range(MOST_PAGES):
            events, token = self._page(identity, lookup, token)
            for event in events:
                if since and event.time < since:
                    return None, False
                if is_wanted(event):
                    return event, False
            if not token:
                return None, False
        return None, True

    def _read_page(self, identity: Identity, lookup: Lookup, token: str) -> tuple[list[Event], str]:
        attribute = {"AttributeKey": lookup.attribute, "AttributeValue": lookup.value}
        asked = {"LookupAttributes": [attribute], "MaxResults": PAGE_SIZE}

        def request() -> Any:
            # Other tools share the limit. botocore backs off and tries again when it is throttled.
            with self._aws.client(identity, ACTION, lookup.region) as client:
                return client.lookup_events(**asked, **({"NextToken": token} if token else {}))

        page = self._pace(identity.account_id, lookup.region).run(identity, request)
        return [*map(_event, page.get("Events", ()))], page.get("NextToken") or ""


def _event(listed: dict[str, Any]) -> Event:
    record = json.loads(listed.get("CloudTrailEvent") or "{}")
    call, caller = listed.get("EventName", ""), record.get("userIdentity") or {}
    # Some services do not say whether a call only reads.
    only_reads = listed.get("ReadOnly", str(call.startswith(_READING_VERBS))).lower() == "true"
    principal, session = caller.get("arn"), None
    if caller.get("type") == "AssumedRole" and principal:
        issuer = (caller.get("sessionContext") or {}).get("sessionIssuer") or {}
        assumed, _, session = principal.rpartition("/")
        principal = issuer.get("arn") or assumed
    others = (caller.get("invokedBy"), listed.get("Username"), caller.get("accountId"))
    resources = (resource.get("ResourceName") for resource in listed.get("Resources") or ())
    return Event(
        listed.get("EventId", ""),
        listed["EventTime"].astimezone(UTC),
        listed.get("EventSource", "").partition(".")[0],
        call,
        not (only_reads or record.get("errorCode")),
        principal or next(filter(None, others), "an unknown caller"),
        session,
        record.get("userAgent") or "",
        frozenset(_texts([*resources, record.get("requestParameters")])),
        frozenset(_keys(record.get("requestParameters"))),
    )


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str.lower, value)
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _keys(part)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | int):
        yield str(value)
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
