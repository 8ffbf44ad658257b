import pytest

from moorings.operations.validation import validate
from moorings.sources.folder import load_inventory


@pytest.fixture
def check(tmp_path):
    """Validates a fleet, after each edit has been applied to the text of the file that it names."""

    def run(fleet, **edits):
        fleet.write_inventory(tmp_path)
        for stem, edit in edits.items():
            [path] = tmp_path.glob(f"data/**/{stem}.yml")
            path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")
        return validate(load_inventory(tmp_path))

    return run


@pytest.fixture
def line_at(tmp_path):
    """The text of the line that a problem points at."""
    return lambda problem: (
        (tmp_path / problem.origin.file).read_text().splitlines()[problem.origin.line - 1].strip()
    )


@pytest.fixture
def desk(tmp_path):
    from tests.support.namespaces import Desk

    return Desk(tmp_path)
