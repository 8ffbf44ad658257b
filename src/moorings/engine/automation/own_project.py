"""The working folder's `Pulumi.yaml` and `stacks/`, which only `moorings pulumi` runs."""

import ast
from pathlib import Path
from typing import Any

import yaml

from moorings.contract.names import PROJECT
from moorings.problems import Origin, Problem

PROJECT_FILE, PROGRAM_FOLDER = Path("Pulumi.yaml"), Path("stacks")
BUILT_IN_PROGRAM = "from moorings.engine.program import run_prepared\n\nrun_prepared()\n"

_BUILT_IN_SETTINGS = {"name": PROJECT, "runtime": "python", "main": PROGRAM_FOLDER.name}
_REMARKS = ("description", "author", "website", "license")


def has_own_project() -> bool:
    return _settings() is not None and PROGRAM_FOLDER.is_dir()


def unused_edits() -> list[Problem]:
    """Returns a warning for each file of the project that does more than the built-in one."""
    if (settings := _settings()) is None:
        return []
    main = PROGRAM_FOLDER / "__main__.py"
    edits = {}
    if keys := [key for key, value in settings.items() if not _is_built_in(key, value)]:
        edits[Origin(str(PROJECT_FILE))] = f"sets {', '.join(f'`{key}`' for key in keys)}"
    if line := _first_own_line(main):
        edits[Origin(main.as_posix(), line)] = "does more than call `run_prepared`"
    remedy = (
        "Undo the edit, and keep your own resources in a Pulumi project with another name. "
        "See docs/python.md#the-program-for-the-pulumi-cli."
    )
    unused = "which `moorings preview`, `apply` and `watch` leave out"
    return [
        Problem("program_edited", f"{origin.file} {what}, {unused}", remedy, origin, "warning")
        for origin, what in edits.items()
    ]


def _settings() -> dict[str, Any] | None:
    """Returns the project file's content, or None if it is missing or another project's."""
    try:
        content = yaml.safe_load(PROJECT_FILE.read_bytes())
    except (OSError, yaml.YAMLError):
        return None
    return content if isinstance(content, dict) and content.get("name") == PROJECT else None


def _is_built_in(key: str, value: object) -> bool:
    plain = Path(value).as_posix() if key == "main" and isinstance(value, str) else value
    return key in _REMARKS or plain == _BUILT_IN_SETTINGS.get(key)


def _first_own_line(program: Path) -> int | None:
    """Returns the line of the first statement that the built-in program lacks."""
    try:
        module = ast.parse(program.read_bytes())
    except OSError:
        return None
    except (SyntaxError, ValueError) as error:
        return getattr(error, "lineno", None) or 1
    built_in = {ast.dump(statement) for statement in ast.parse(BUILT_IN_PROGRAM).body}
    statements = module.body[1:] if ast.get_docstring(module) else module.body
    return next((one.lineno for one in statements if ast.dump(one) not in built_in), None)
