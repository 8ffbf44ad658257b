"""The topology as one self-contained HTML page, whose policy forbids loading anything."""

import base64
import hashlib
import json
from dataclasses import asdict
from importlib.resources import files
from string import Template

from moorings.report import graph_looks as looks
from moorings.report.graph_json import scrubbed, topology_json
from moorings.topology.model import State, Topology

_SCRIPTS = ("vendor/cytoscape.min.js", "layout.js", "picture.js", "panel.js", "page.js")
# Cytoscape adds this rule to the page itself.
_LIBRARY_STYLE = ".__________cytoscape_container { position: relative; }"


def html_page(topology: Topology) -> str:
    scripts, style = [_asset(name) for name in _SCRIPTS], _asset("page.css")
    policy = (
        f"default-src 'none'; script-src {_hashes(*scripts)}; "
        f"style-src {_hashes(style, _LIBRARY_STYLE)}; base-uri 'none'; form-action 'none'"
    )
    # With no `<` in it, no name can end the element or open a comment.
    data = json.dumps(topology_json(topology) | {"looks": _looks(topology)}).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        policy=policy,
        style=style,
        data=data,
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )


def _looks(topology: Topology) -> object:
    return scrubbed(
        {
            "states": {state: asdict(look) for state, look in looks.LOOKS.items()},
            "ranks": list(State),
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
