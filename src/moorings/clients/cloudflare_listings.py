"""Answers the provider's reads of single DNS records from a listing of their zone.

Cloudflare describes a record alike in both, and the provider takes only `result` from the answer.
A listing only ever says what a record is. Whether one is gone is always asked of Cloudflare, since
a record slips between two pages when an earlier one is deleted.
"""

import contextlib
import json
import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from moorings.clients.cloudflare import RECORDS_PER_PAGE, Cloudflare, is_in_doubt, json_in

Record = dict[str, Any]

# The provider may spell out this default. Any other query can change the answer.
_READ = re.compile(r"/zones/(\w+)/dns_records/([0-9a-f]{32})(?:\?include_shadow_metadata=false)?")
_READS_PER_PAGE = 10
"""Each page waits for so many reads, since it may hold none of the records that are wanted."""
_FRESH_SECONDS = 60


@dataclass
class _Listing:
    """What has been read of one zone with one token."""

    records: dict[str, Record] = field(default_factory=dict)
    samples: dict[str, Record] = field(default_factory=dict)
    """Cloudflare's answers to single reads, with which the pages must agree."""
    reads: int = 0
    pages: int = 0
    has_ended: bool = False
    stale_at: float = math.inf

    @property
    def is_page_due(self) -> bool:
        return not self.has_ended and self.reads > _READS_PER_PAGE * (self.pages + 1)

    def add_page(self, reply: httpx.Response | None) -> None:
        """Takes the next page. One that has failed, or that contradicts a sample, is the last."""
        answer = _success_in(reply)
        listed, info = answer.get("result"), answer.get("result_info")
        entries = listed if isinstance(listed, list) else []
        page = {str(entry.get("id")): entry for entry in entries if isinstance(entry, dict)}
        self.pages += 1
        is_last = isinstance(info, dict) and info.get("total_pages") == self.pages
        self.has_ended = is_last or page.keys() <= self.records.keys()
        self.records |= page
        if any(page.get(key, sample) != sample for key, sample in self.samples.items()):
            self.records, self.has_ended = {}, True


class RecordListings:
    """Sends the requests of one engine run, apart from the reads that a listing can answer."""

    def __init__(
        self, api: Cloudflare, held: Collection[str], clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`held` has the ids that the state knows. Any other record is read for an import."""
        self._api, self._held, self._clock = api, held, clock
        self._lock = threading.Lock()
        self._listings: dict[tuple[str, str], _Listing] = {}
        self._times_read: Counter[tuple[str, str]] = Counter()
        self._open_writes = 0

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> httpx.Response:
        if method != "GET":
            return self._write(method, path, headers, body)
        if not (read := _READ.fullmatch(path)):
            return self._api.send(method, path, headers, body)
        zone_id, record_id = read.groups()
        # Held while a page is fetched, so that reads share it and no write begins meanwhile.
        with self._lock:
            listing = self._listing_for(zone_id, record_id, headers)
            record = listing.records.get(record_id)
        if record:
            answer = {"result": record, "success": True, "errors": [], "messages": []}
            kind = {"content-type": "application/json"}
            return httpx.Response(httpx.codes.OK, headers=kind, content=json.dumps(answer))
        reply = self._api.send(method, path, headers, body)
        if sample := _success_in(reply).get("result"):
            with self._lock:
                listing.samples[record_id] = sample
        return reply

    def _write(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None
    ) -> httpx.Response:
        """Sends a write and drops all listings, since not only a record's own path changes it."""
        with self._lock:
            self._listings.clear()
            self._open_writes += 1
        reply = self._api.send(method, path, headers, body)
        # Without a definite answer it may take effect at any later time, so it stays open.
        if not is_in_doubt(reply):
            with self._lock:
                self._open_writes -= 1
        return reply

    def _listing_for(self, zone_id: str, record_id: str, headers: Mapping[str, str]) -> _Listing:
        """Returns the listing that may answer this read, which is an empty one if none may."""
        # By token, so that nobody is told what Cloudflare would not tell them.
        token = next((v for name, v in headers.items() if name.lower() == "authorization"), "")
        self._times_read[token, record_id] += 1
        # A refresh reads a record once and an import twice. A further read belongs to a later
        # look, as when the plain CLI's `up` previews, asks, and refreshes again.
        is_repeated = self._times_read[token, record_id] > (1 if record_id in self._held else 2)
        if not token or is_repeated or self._open_writes:
            return _Listing()
        listing = self._listings.get((token, zone_id))
        if listing is None or self._clock() >= listing.stale_at:
            listing = self._listings[token, zone_id] = _Listing()
        listing.reads += 1
        if record_id not in listing.records and listing.is_page_due:
            listing.add_page(self._page(zone_id, listing.pages + 1, headers))
            # A listing that gave nothing never ages, so it is not tried again.
            fresh_until = min(listing.stale_at, self._clock() + _FRESH_SECONDS)
            listing.stale_at = fresh_until if listing.records else math.inf
        return listing

    def _page(self, zone_id: str, number: int, headers: Mapping[str, str]) -> httpx.Response | None:
        path = f"/zones/{zone_id}/dns_records?per_page={RECORDS_PER_PAGE}&page={number}"
        with contextlib.suppress(httpx.HTTPError):
            return self._api.send("GET", path, headers)
        return None


def _success_in(reply: httpx.Response | None) -> dict[str, Any]:
    """Returns the envelope of a successful answer, or else an empty one."""
    answer = json_in(reply) if reply and reply.is_success else {}
    return answer if answer.get("success") is True else {}
