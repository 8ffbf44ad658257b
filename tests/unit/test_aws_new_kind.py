"""A new kind is a module in `kinds`, a module in `components`, and one line."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

import moorings
from tests.support.namespaces import Shop

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
STREAM = "aws:kinesis/videoStream:VideoStream"

KIND = f"""
from typing import Literal

from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.parts import Attribute, Part
from moorings.integrations.aws_resources.spec import Spec
from moorings.integrations.aws_resources.types import CloudType, FindCall
from moorings.sources.shapes import fields

STREAM = "{STREAM}"

class ToyValues(EntryValues):
    OWN = ("region", "hours")
    hours: int

class ToySpec(Spec):
    kind: Literal["toy"] = "toy"
    hours: int

    def parts(self):
        yield Part(STREAM, self.identifier, self.identifier)

    def outputs(self):
        return {{"arn": Attribute(STREAM, self.identifier, ("arn",))}}

def spec_of(entry, values):
    home = entry.home(values.region)
    return ToySpec(identifier=entry.identifier, home=home, hours=values.hours)

FIND = FindCall("kinesisvideo", "DescribeStream", "StreamName")
KIND = Kind(
    spec=ToySpec,
    values=ToyValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceToy_v1",
    graphql_fields=fields("region hours"),
    types={{STREAM: CloudType("aws_kinesis_video_stream", "stream", "its records", find=FIND)}},
)
"""

COMPONENT = """
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component

class Toy(Component):
    TYPE = "moorings:aws:Toy"

    def declare(self):
        name = self.spec.identifier
        kept = self.spec.hours
        aws.kinesis.VideoStream(name, name=name, data_retention_in_hours=kept, opts=self.child())
"""

PROGRAM = """
import json, pathlib, sys

from moorings.integrations.aws_resources import components
from moorings.integrations.aws_resources.integration import entry_fields
from moorings.schemas.catalog import all_schemas
from moorings.sources import queries
from tests.support.namespaces import Desk, Shop

desk = Desk(pathlib.Path(sys.argv[1]))
made = desk.apply(Shop().add("toy", "clicks", hours=2))
[item], [resource] = desk.state.items.values(), desk.state.cloud.values()
print(json.dumps({
    "item": [item.key, item.name, item.spec.hours, components.Toy.TYPE],
    "resources": list(item.resources()),
    "inputs": made["kinesis.VideoStream", "clicks"],
    "outputs": item.outputs(desk.state.cloud),
    "lookups": [call[0] for call in desk.aws.calls],
    "addresses": item.addresses(resource),
    "caution": item.caution("delete", resource, ()),
    "query": queries.entries_query(queries.namespaces(entry_fields())),
    "schema": all_schemas()["openshift/namespace-1.json"],
}))
"""


def test_a_toy_kind_needs_two_modules_and_one_line(tmp_path):
    source = shutil.copytree(Path(moorings.__file__).parent, tmp_path / "src/moorings")
    package = source / "integrations/aws_resources"
    (package / "kinds/toy.py").write_text(KIND)
    (package / "components/toy.py").write_text(COMPONENT)
    listing = package / "kinds/__init__.py"
    listing.write_text(listing.read_text().replace('    "role",\n', '    "role",\n    "toy",\n'))

    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path / "inventory"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(source.parent), str(ROOT)])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    query, editor = found.pop("query"), Draft7Validator(found.pop("schema"))
    assert found == {
        "item": ["toy/clicks", "clicks-toy", 2, "moorings:aws:Toy"],
        "resources": [[STREAM, "clicks"]],
        "inputs": {"name": "clicks", "dataRetentionInHours": 2},
        "outputs": {"arn": "arn-of-clicks"},
        "lookups": ["describe_stream"],
        "addresses": [["aws_kinesis_video_stream", "clicks"]],
        "caution": "deleting stream clicks loses its records",
    }
    assert "... on NamespaceTerraformResourceToy_v1 { region hours }" in query
    assert editor.is_valid(Shop().add("toy", "clicks", hours=2)["store"])
    assert not editor.is_valid(Shop().add("toy", "clicks", hours="many")["store"])


def test_importing_a_component_does_not_load_the_engine():
    program = (
        "import sys; from moorings.integrations.aws_resources.components import Queues;"
        "print(*(name for name in sys.modules if name.startswith('moorings.engine.')))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.split() == ["moorings.engine.neighbours"], result.stderr
