"""The list of commands in `--help`."""

from collections import defaultdict
from typing import Any

from typer.core import TyperGroup


class GroupedHelp(TyperGroup):
    """Lists commands under their `rich_help_panel`, with whole summaries and without rich."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width, sections = max(map(len, self.commands)), defaultdict(list)
        for name, command in self.commands.items():
            panel = getattr(command, "rich_help_panel", None)
            heading = panel if isinstance(panel, str) else "Commands"
            sections[heading].append((name.ljust(width), (command.help or "").partition("\n\n")[0]))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
