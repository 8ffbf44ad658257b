"""A `watch` in this process, whose plans and topologies a test gives round by round."""

import json
from functools import partialmethod
from socketserver import BaseServer

import httpx
from prometheus_client.parser import text_string_to_metric_families

from moorings import api
from moorings.contract.plan import Change, Plan, StackPlan, Unfinished
from moorings.flows.outcome import Checked
from moorings.problems import Problem
from moorings.report.progress import JsonProgress
from moorings.service import loop
from moorings.settings import Settings
from moorings.sources.opening import open_inventory

STACK = "vpc-peerings.netops"


def stack_plan(**fields):
    return Plan((StackPlan(STACK, "vpc-peerings", "netops", **fields),))


def route(source):
    return Change("create", "route", "rtb-1_10.2.0.0/16", "route", source=source)


def denied(item, source):
    """The plan after AWS has denied the item's route."""
    error = Problem("engine_failed", "UnauthorizedOperation", items=(item,))
    left = Unfinished(item, route(source), "not_done", "not done")
    return stack_plan(held=(error,), unfinished=(left,))


class Round:
    """What a collector and a Prometheus get from one round."""

    def __init__(self, logs, text):
        self.logs, self.text = logs, text

    def series(self, name, *labels):
        """The values by these labels."""
        families = text_string_to_metric_families(self.text)
        found = [s for family in families for s in family.samples if s.name == f"moorings_{name}"]
        values = {tuple(sample.labels[label] for label in labels): sample.value for sample in found}
        assert len(values) == len(found)
        return values

    def lit(self, name, *labels):
        return {key for key, value in self.series(name, *labels).items() if value}

    @property
    def states(self):
        """By link, for links with different names."""
        found = {}
        for link, state in self.lit("link_state", "link", "state"):
            found.setdefault(link, set()).add(state)
        return found

    @property
    def problems(self):
        keys = ("level", "code", "stack", "item")
        return [tuple(entry[key] for key in keys) for entry in self.logs if "code" in entry]


def run_rounds(monkeypatch, capsys, *steps, dry_run=False, **settings):
    """Each step returns its round's `plan`, `topology` and `checked`, or errors to raise."""
    texts, now, todo = [], {}, list(steps)

    class Scraping(JsonProgress):
        url = None

        def note_with(self, text, facts):
            super().note_with(text, facts)
            self.url = self.url or facts["url"]
            if "result" in facts:
                texts.append(httpx.get(f"{self.url}/metrics", trust_env=False).text)
            if todo and ("url" in facts or "result" in facts):
                now.clear()
                now.update({"plan": stack_plan(), "checked": Checked()} | todo.pop(0)())

    def answer(name, settings):
        if isinstance(now[name], Exception):
            raise now[name]
        return now[name](settings) if callable(now[name]) else now[name]

    def reconcile(settings, *rest):
        if not isinstance(now["plan"], Exception):
            rest[-1].opened(open_inventory(settings))
        return answer("plan", settings)

    # The server looks for its shutdown twice a second.
    quickly = partialmethod(BaseServer.serve_forever, poll_interval=0.01)
    monkeypatch.setattr(BaseServer, "serve_forever", quickly)
    monkeypatch.setattr(api, "preview" if dry_run else "apply", reconcile)
    monkeypatch.setattr(api, "check", lambda settings: answer("checked", settings))
    monkeypatch.setattr(loop, "read_topology", lambda settings: answer("topology", settings))
    given = Settings(listen="0", interval=0, **settings)
    loop.Watcher(given, Scraping(), dry_run=dry_run).run(len(steps))
    logs = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    return [
        Round([entry for entry in logs if entry.get("round") == number], text)
        for number, text in enumerate(texts, 1)
    ]
