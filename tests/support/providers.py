"""Counts the provider processes that each engine run starts."""

import shlex
import shutil
from collections import Counter


class ProviderCount:
    def __init__(self, rig):
        """Makes the sandbox's launcher note the engine that starts it."""
        self._log = rig.sandbox.folder / "providers.log"
        launcher = shutil.which("pulumi-resource-aws", path=rig.env["PATH"])
        with open(launcher, "r+") as script:
            first, rest = script.read().split("\n", 1)
            script.seek(0)
            script.write(f"{first}\necho $PPID >> {shlex.quote(str(self._log))}\n{rest}")
        self._log.touch()

    def take(self):
        """Returns, for each engine run since the last call, how many it started."""
        counts = [*Counter(self._log.read_text().split()).values()]
        self._log.write_text("")
        return counts
