"""The topology as JSON. The HTML page is drawn from the same document."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from moorings.report.listings import drift_line
from moorings.report.problems import problem_json, problems_json
from moorings.support.redaction import scrub
from moorings.topology.model import Peering, Topology


def topology_json(topology: Topology) -> dict[str, Any]:
    document = {
        "selection": topology.selection,
        "accounts": [asdict(account) for account in topology.accounts],
        "vpcs": [asdict(network) for network in topology.networks],
        "links": [_link(peering) for peering in topology.peerings],
        **problems_json(topology.problems),
    }
    return {key: scrubbed(value) for key, value in document.items()}


def scrubbed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: scrubbed(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(part) for part in value]
    return scrub(value) if isinstance(value, str) else value


def _link(peering: Peering) -> dict[str, Any]:
    return {
        "key": peering.key,
        "name": peering.name,
        "state": peering.state,
        "states": peering.states,
        "requester": peering.requester,
        "accepter": peering.accepter,
        "requester_routes": peering.requester_routes,
        "accepter_routes": peering.accepter_routes,
        "peering_id": peering.peering_id,
        "status": peering.status,
        "stack": peering.stack,
        "file": peering.origin.file if peering.origin else None,
        "line": peering.origin.line if peering.origin else None,
        "notes": peering.notes,
        "drift": [
            asdict(drift) | {"text": drift_line(replace(drift, item=None)).plain.strip()}
            for drift in peering.drift
        ],
        "errors": [problem_json(problem) for problem in peering.problems],
    }
