"""How the engine tells a display what it is doing."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from moorings.inventory import Inventory
from moorings.problems import Problem


class Progress:
    """Shows nothing. Methods are called from several threads."""

    def opened(self, inventory: Inventory) -> None:
        """Reports the inventory that the run works from."""

    def stage(self, stack: str, doing: str, steps: int | None = None) -> None:
        """Reports that the stack begins a stage, with its number of steps if that is known."""

    def step(self, stack: str, done: str) -> None:
        """Reports that a change to the cloud has been made."""

    def finished(self, stack: str, result: str) -> None:
        """Reports that the stack's stage has ended."""

    def note(self, text: str) -> None:
        """Reports something about the whole run."""

    def note_with(self, text: str, facts: Mapping[str, object]) -> None:
        """Reports a note, with fields for a structured log."""
        self.note(f"{facts['stack']}: {text}" if "stack" in facts else text)

    def problem(self, problem: Problem, facts: Mapping[str, object] = {}) -> None:
        """Reports a problem and where it arose, for a command whose log is all its output."""

    def shown(self) -> AbstractContextManager[None]:
        """Wraps the time in which stages are reported."""
        return nullcontext()
