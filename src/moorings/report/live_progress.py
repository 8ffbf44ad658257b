"""Progress on a terminal: a live line per stack."""

import contextlib
from collections.abc import Iterator

from rich import progress as bars
from rich.console import Console

from moorings.report.progress import PlainProgress


class LiveProgress(PlainProgress):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._display = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", style="bold"),
            bars.BarColumn(bar_width=16),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[doing]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        self._tasks: dict[str, bars.TaskID] = {}

    def stage(self, stack: str, doing: str, steps: int | None = None) -> None:
        if stack in self._tasks:
            self._display.remove_task(self._tasks[stack])
        self._tasks[stack] = self._display.add_task(stack, total=steps or None, doing=doing)

    def step(self, stack: str, done: str) -> None:
        self._display.update(self._tasks[stack], advance=1, doing=done)

    def finished(self, stack: str, result: str) -> None:
        if stack in self._tasks:
            self._display.update(self._tasks[stack], total=1, completed=1, doing=result)

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        with self._display:
            yield
        for task in self._tasks.values():
            self._display.remove_task(task)
        self._tasks.clear()
