"""A running `moorings watch`, seen through its logs and its port."""

import contextlib
import json
import threading

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.rig import wait_until


class Watch:
    def __init__(self, process):
        self.process, self.lines, self._parsed = process, [], []
        self._reader = threading.Thread(target=lambda: [*map(self.lines.append, process.stderr)])
        self._reader.start()

    @property
    def logs(self):
        self._parsed += map(json.loads, self.lines[len(self._parsed) :])
        return self._parsed

    @property
    def rounds(self):
        return [entry for entry in self.logs if "result" in entry]

    def fresh_round(self):
        """Waits for one that began after this call."""
        wanted = len(self.rounds) + 2
        wait_until(lambda: len(self.rounds) >= wanted or self.process.poll() is not None)
        assert self.process.poll() is None, self.lines
        return self.rounds[wanted - 1]

    def lines_of(self, ended):
        """The log of the round that this line has ended."""
        return [entry for entry in self.logs if entry.get("round") == ended["round"]]

    def get(self, path):
        return httpx.get(self.logs[0]["url"] + path, trust_env=False, timeout=60)

    def metric(self, name, **labels):
        """None if there is no such series."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        found = (s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
        return next(found, None)

    def stop(self):
        self.process.terminate()
        code = self.process.wait(300)
        self._reader.join()
        return code


@contextlib.contextmanager
def watching(rig, *arguments, env=None):
    options = ("--log-format=json", "--listen=0", "--interval=0.1s")
    with rig.start("watch", *options, *arguments, env=env) as process:
        watch = Watch(process)
        try:
            yield watch
        finally:
            watch.stop()
