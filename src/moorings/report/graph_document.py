"""The topology as JSON, and as the HTML page that is drawn from the same document."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.resources import files
from string import Template
from typing import Any

from moorings.report import graph_looks as looks
from moorings.report.drift import drift_line, finding_json
from moorings.report.problems import problem_json, problems_json
from moorings.support.redaction import scrub
from moorings.support.times import stamp
from moorings.topology.model import BrokenFlow, PastState, Peering, Stamp, State, Topology

_SCRIPTS = ("vendor/cytoscape.min.js", "layout.js", "picture.js", "panel.js", "page.js")
# Cytoscape adds this rule to the page itself.
_LIBRARY_STYLE = ".__________cytoscape_container { position: relative; }"


def topology_json(topology: Topology) -> dict[str, Any]:
    document = {
        **stamp_json(topology.stamp),
        "selection": topology.selection,
        "accounts": [asdict(account) for account in topology.accounts],
        "vpcs": [asdict(network) for network in topology.networks],
        "links": [_link(peering) for peering in topology.peerings],
        "broken_flows": [_flow(flow) for flow in topology.broken_flows],
        **problems_json(topology.problems),
    }
    return {key: scrubbed(value) for key, value in document.items()}


def stamp_json(made: Stamp) -> dict[str, Any]:
    return {
        "time": stamp(made.time),
        "commit": made.commit,
        "source": "history" if made.is_past else "live",
        "updates": [asdict(each) | {"ended": stamp(each.ended)} for each in made.updates or ()],
    }


def scrubbed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: scrubbed(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(part) for part in value]
    return scrub(value) if isinstance(value, str) else value


def _link(peering: Peering) -> dict[str, Any]:
    facts = {k: v for k, v in vars(peering).items() if k not in ("origin", "drift", "problems")}
    return facts | {
        "state": peering.state,
        "file": peering.origin.file if peering.origin else None,
        "line": peering.origin.line if peering.origin else None,
        "drift": [
            finding_json(drift) | {"text": drift_line(replace(drift, item=None)).plain.strip()}
            for drift in peering.drift
        ],
        "errors": [problem_json(problem) for problem in peering.problems],
    }


def _flow(flow: BrokenFlow) -> dict[str, Any]:
    return {
        "flow": flow.flow,
        "expect": flow.expect,
        "from": flow.source,
        "to": flow.destination,
        "file": flow.origin.file,
        "line": flow.origin.line,
        "reasons": flow.reasons,
    }


def html_page(topology: Topology) -> str:
    """Returns one self-contained page, whose policy forbids loading anything."""
    scripts, style = [_asset(name) for name in _SCRIPTS], _asset("page.css")
    policy = (
        f"default-src 'none'; script-src {_hashes(*scripts)}; "
        f"style-src {_hashes(style, _LIBRARY_STYLE)}; base-uri 'none'; form-action 'none'"
    )
    # With no `<` in it, no name can end the element or open a comment.
    data = json.dumps(topology_json(topology) | {"looks": _looks(topology)}).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        time=stamp(topology.stamp.time),
        policy=policy,
        style=style,
        data=data,
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )


def _looks(topology: Topology) -> object:
    is_past = topology.stamp.is_past
    of_links = looks.PAST_LOOKS if is_past else looks.LOOKS
    return scrubbed(
        {
            "states": {
                name: asdict(look) for name, look in (*of_links.items(), *looks.FLOW_LOOKS.items())
            },
            "ranks": [*looks.FLOW_LOOKS, *State, *PastState],
            "usual": PastState.APPLIED if is_past else State.HEALTHY,
            "caption": looks.caption(topology),
            "arrows": [
                {
                    "ends": (a.source, a.destination),
                    "state": a.state,
                    "flows": [*map(_flow, a.flows)],
                }
                for a in looks.flow_arrows(topology)
            ],
            "text": looks.TEXT,
            "outline": looks.OUTLINE,
            "account": {"fill": looks.ACCOUNT_FILL, "outline": looks.ACCOUNT_OUTLINE},
            "titles": [account.title for account in topology.accounts],
            "vpcs": [
                {"lines": looks.network_lines(network), "fill": looks.fill_of(network)}
                for network in topology.networks
            ],
            "ends": [peering.ends for peering in topology.peerings],
        }
    )


def _asset(name: str) -> str:
    return files("moorings.report").joinpath(f"graph_page/{name}").read_text(encoding="utf-8")


def _hashes(*texts: str) -> str:
    digests = (hashlib.sha256(text.encode()).digest() for text in texts)
    return " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
