"""mypy reads only the listed services of pulumi_aws, and would not check the use of another."""

import re
import tomllib
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_mypy_reads_each_service_that_the_source_uses():
    [sdk] = find_spec("pulumi_aws").submodule_search_locations
    texts = (path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    named = {name for text in texts for name in re.findall(r"\baws\.(\w+)\.[A-Z]", text)}
    used = {f"pulumi_aws.{name}.*" for name in named if Path(sdk, name).is_dir()}
    overrides = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["overrides"]
    [read] = (one["module"] for one in overrides if one.get("follow_imports") == "normal")
    assert used == {module for module in read if module.endswith(".*")}
