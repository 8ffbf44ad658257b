import os
import subprocess
import tempfile
from pathlib import Path

from moorings.engine.stacks.inputs import compare_inputs
from moorings.sources.committed import Checkouts

AUTHOR = "Test Author <author@example.invalid>"


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        who = ("-c", "user.name=Test Author", "-c", "user.email=author@example.invalid")
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(
            ["git", *who, *arguments], cwd=self.folder, env=env, text=True, stderr=subprocess.STDOUT
        ).strip()

    def commit(self, message="Edit"):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")


def compared(source, inventory, ref, integrations):
    """Which stacks have other inputs than at `ref`."""
    with tempfile.TemporaryDirectory() as scratch:
        return compare_inputs(Checkouts(source, inventory, Path(scratch)), ref, integrations)
