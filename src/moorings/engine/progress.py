"""How the engine tells a display what it is doing."""

from contextlib import AbstractContextManager, nullcontext


class Progress:
    """Shows nothing. Methods are called from several threads."""

    def stage(self, stack: str, doing: str, steps: int | None = None) -> None:
        """The stack begins a stage, which has this many steps if that is known."""

    def step(self, stack: str, done: str) -> None:
        """A change to the cloud has been made."""

    def finished(self, stack: str, result: str) -> None:
        """The stack's stage has ended."""

    def note(self, text: str) -> None:
        """Something about the whole run."""

    def shown(self) -> AbstractContextManager[None]:
        """Wraps the time in which stages are reported."""
        return nullcontext()
