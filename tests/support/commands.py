"""The command line, in the test's own process."""

import functools
import signal

import typer.testing

from moorings.cli import app
from moorings.starter import create
from tests.support.rig import Result

# A real command does each of these once, and they take longer than most tests.
typer.testing._get_command = functools.cache(typer.testing._get_command)
create._schema_files = functools.cache(create._schema_files)


def moorings(*arguments, expect=0, env=None):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        done = typer.testing.CliRunner().invoke(app, [*map(str, arguments), "--debug"], env=env)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    result = Result(done.exit_code, done.stdout, done.stderr)
    assert result.code == expect, str(result)
    assert "internal_error" not in str(result), str(result)
    return result
