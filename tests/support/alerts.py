"""The example's alert rules, judged by promtool on what a Prometheus would have scraped."""

import json
import subprocess
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import path_of

EXAMPLES = Path(__file__).parents[2] / "examples/kubernetes"
RULE = yaml.safe_load((EXAMPLES / "monitoring/rules.yaml").read_text())
MONITOR = yaml.safe_load((EXAMPLES / "monitoring/pod-monitor.yaml").read_text())
POD = yaml.safe_load((EXAMPLES / "deployment.yaml").read_text())["spec"]["template"]
ALERTS = {rule["alert"]: rule for group in RULE["spec"]["groups"] for rule in group["rules"]}


def targets(pod="moorings-0"):
    """By container, the labels that prometheus-operator gives the PodMonitor's targets."""
    spec, labels = MONITOR["spec"], POD["metadata"]["labels"]
    if not spec["selector"]["matchLabels"].items() <= labels.items():
        return {}
    scraped = {endpoint["port"] for endpoint in spec["podMetricsEndpoints"]}
    return {
        container["name"]: {
            "job": labels[spec["jobLabel"]],
            "namespace": "sre",
            "pod": pod,
            "container": container["name"],
            "endpoint": port["name"],
            "instance": f"{pod}:{port['containerPort']}",
        }
        for container in POD["spec"]["containers"]
        for port in container.get("ports", ())
        if port["name"] in scraped
    }


class Timeline:
    """Scrapes, one for each minute. A real one is repeated, as if more such rounds had passed."""

    def __init__(self):
        self.minutes = 0
        self._series = {}
        self._counts = {}
        self._expected = []

    def scrape(self, *texts, minutes, rounds_end=True, git="noop"):
        """Each text is one pod's. None is a pod that does not answer, or with `git` its sidecar."""
        for _ in range(minutes):
            for number, text in enumerate(texts):
                self._scrape_pod(targets(f"moorings-{number}"), text, rounds_end, git)
            self.minutes += 1
        return self

    def expect(self, **summaries):
        """These alerts, named without `Moorings`, fire now, and no other does."""
        assert {f"Moorings{name}" for name in summaries} <= ALERTS.keys()
        self._expected.append((self.minutes - 1, summaries))
        return self

    def check(self, folder):
        rules = folder / "rules.json"
        rules.write_text(
            json.dumps({"groups": [*map(_with_summary_label, RULE["spec"]["groups"])]})
        )
        test = {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": " ".join(self._values(values))}
                for name, values in self._series.items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname, summary) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{minute}m",
                    "exp_samples": [
                        {"labels": _selector("", alertname=f"Moorings{n}", summary=s), "value": 1}
                        for n, said in summaries.items()
                        for s in ([said] if isinstance(said, str) else said)
                    ],
                }
                for minute, summaries in self._expected
            ],
        }
        assert self._expected
        cases = folder / "cases.json"
        document = {"rule_files": [rules.name], "evaluation_interval": "1m", "tests": [test]}
        cases.write_text(json.dumps(document))
        promtool("test", "rules", cases)

    def _scrape_pod(self, containers, text, rounds_end, git):
        own, sidecar = containers["moorings"], containers["git-sync"]
        self._add("up", own, int(text is not None))
        self._add("up", sidecar, int(git is not None))
        if git:
            self._counts[git] = self._counts.get(git, 0) + 2
            for status in self._counts.keys() - {"rounds"}:
                self._add(
                    "git_sync_count_total", sidecar | {"status": status}, self._counts[status]
                )
        if rounds_end and self.minutes % 5 == 0:
            self._counts["rounds"] = self._counts.get("rounds", 0) + 1
        for family in text_string_to_metric_families(text or ""):
            for name, labels, value, *_ in family.samples:
                assert not labels.keys() & own.keys()
                is_repeated = name == "moorings_rounds_total" and value
                self._add(name, labels | own, value + is_repeated * self._counts.get("rounds", 0))

    def _add(self, name, labels, value):
        # Prometheus stores no label that is empty.
        values = self._series.setdefault(
            _selector(name, **{k: v for k, v in labels.items() if v}), {}
        )
        assert self.minutes not in values, f"{name} {labels} is there twice"
        values[self.minutes] = value

    def _values(self, values):
        for minute in range(self.minutes):
            gap = "stale" if minute - 1 in values else "_"
            yield f"{values[minute]:f}" if minute in values else gap


def promtool(*arguments, stdin=None):
    command = [path_of("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _with_summary_label(group):
    """Makes each summary a label too, since a query of ALERTS shows no annotations."""
    rules = (
        rule | {"labels": rule["labels"] | {"summary": rule["annotations"]["summary"]}}
        for rule in group["rules"]
    )
    return group | {"rules": [*rules]}


def _selector(name, /, **labels):
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items())
    return f"{name}{{{', '.join(sorted(pairs))}}}"
