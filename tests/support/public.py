"""Other people's files, which are not part of this repository."""

import os
from pathlib import Path

import pytest


def public_folder(name):
    root = os.environ.get("MOORINGS_TEST_PUBLIC")
    if not root:
        pytest.skip(
            f"NOT RUN: set MOORINGS_TEST_PUBLIC to a folder with {name}/ (docs/development.md)"
        )
    return Path(root) / name
