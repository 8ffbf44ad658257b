"""The project's checks. They run in `.venv`, which `scripts/test` builds."""

import os
import runpy

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "tests"]

SCRIPTS = ("scripts/demo", "scripts/test", "scripts/vendor-cytoscape")


@nox.session
def lint(session: nox.Session) -> None:
    """Ruff on all code, and the layers of the source."""
    session.run("ruff", "check", ".", *SCRIPTS)
    session.run("ruff", "format", "--check", "--quiet", ".", *SCRIPTS)
    session.run("lint-imports", "--no-cache")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on the source."""
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """Unit and end-to-end tests."""
    # Said at once, since the tests that fail for it come late.
    for advice in runpy.run_path("tests/support/programs.py")["missing"]():
        session.warn(advice)
    # One more than the cores, since each test also waits for its services.
    workers = min((os.cpu_count() or 1) + 1, 4)
    parallel = (f"--numprocesses={workers}", "--dist=loadgroup")
    # The short tests come last, so that no core idles while the last long one ends.
    session.run("pytest", *parallel, *(session.posargs or ("tests/e2e", "tests/unit")))


@nox.session
def quick(session: nox.Session) -> None:
    """For daily use: lint, types, and the unit tests that are not marked `slow`."""
    lint(session)
    types(session)
    parallel = ("--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal")
    session.run("pytest", "-q", *parallel, "-m", "not slow", "tests/unit")


@nox.session
def soak(session: nox.Session) -> None:
    """Random edits, outside changes, faults and kills, against an independent model."""
    session.run("python", "-m", "tests.soak", *session.posargs)


@nox.session(name="soak-watch")
def soak_watch(session: nox.Session) -> None:
    """The memory of `watch` over 200 rounds."""
    session.run("python", "-m", "tests.soak.watch", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Times fleets of peerings, beside OpenTofu."""
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def picture(session: nox.Session) -> None:
    """Takes docs/graph.png again, of a fleet in the sandbox."""
    session.run("python", "-m", "scripts.graph_picture")


@nox.session
def tables(session: nox.Session) -> None:
    """Writes the docs' tables of the AWS kinds and their fields again, from the models."""
    session.run("python", "-m", "scripts.field_tables")


@nox.session
def lock(session: nox.Session) -> None:
    """Pins the development versions, by name and version only."""
    session.run(
        *("uv", "pip", "compile", "pyproject.toml", "--extra=sandbox", "--group=dev", "--quiet"),
        *("--universal", "--python-version=3.11", "--no-header", "--no-annotate"),
        *("--output-file=requirements-dev.lock", *session.posargs),
    )
