"""An edit of any code that shapes resources invalidates saved plans and skipped runs."""

import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import moorings
from moorings.engine.planning.code_digest import hashed_files
from moorings.engine.planning.saved_plan import SavedChange, SavedStack
from moorings.integrations import registry

SOURCE = Path(moorings.__file__).parent
DIGESTS = """
from moorings.engine.planning.code_digest import code_digest
from moorings.integrations import registry
print(*(code_digest(type(each)) for each in registry.selected()))
"""


@pytest.mark.slow
def test_an_edited_component_invalidates_a_saved_plan(tmp_path):
    copy = shutil.copytree(SOURCE, tmp_path / "moorings", ignore=shutil.ignore_patterns("sandbox"))

    def digests():
        printed = subprocess.check_output([sys.executable, "-c", DIGESTS], cwd=tmp_path, text=True)
        return dict(zip((each.name for each in registry.selected()), printed.split(), strict=True))

    def saved(code):
        change = SavedChange(op="create", type="aws:ec2/route:Route", name="r", item="a-to-b")
        return SavedStack(changes=[change], code=code)

    before = digests()
    for file in ("vpc_peerings/components.py", "aws_resources/components/rds.py"):
        with (copy / "integrations" / file).open("a") as component:
            component.write("EDITED = True\n")
    after = digests()
    assert {name for name in before if before[name] != after[name]} == {
        *("vpc-peerings", "aws-resources")
    }
    assert [*saved(before["vpc-peerings"]).differences_to(saved(after["vpc-peerings"]))] == [
        "another version of Moorings or of the provider made the plan"
    ]


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("moorings", include_external_packages=True, cache_dir=None)


def file_of(module):
    path = SOURCE.parent / module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@pytest.mark.slow
def test_every_module_that_uses_a_providers_sdk_is_hashed(imports):
    for package in ("aws", "cloudflare"):
        users = imports.find_modules_that_directly_import(f"pulumi_{package}")
        declaring = {file_of(name) for name in users if not name.startswith("moorings.sandbox")}
        ours = (each for each in registry.selected() if each.cloud.package == package)
        assert declaring
        assert declaring <= {file for each in ours for file in hashed_files(type(each))}


@pytest.mark.parametrize("integration", [*registry.selected()], ids=lambda each: each.name)
def test_an_integration_hashes_its_item_and_its_own_module(integration):
    modules = (integration.item_type.__module__, type(integration).__module__)
    assert {*map(file_of, modules)} <= {*hashed_files(type(integration))}


@pytest.mark.slow
def test_importing_a_component_loads_no_engine():
    packages = ("vpc_peerings", "aws_resources", "cloudflare")
    code = "".join(f"import moorings.integrations.{name}.components\n" for name in packages)
    code += "from moorings.integrations.aws_resources.components import *\n"
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{code}import sys; print(*sys.modules)"]
    )
    loaded = {name for name in printed.decode().split() if name.startswith("moorings.engine.")}
    assert loaded == {"moorings.engine.neighbours"}
