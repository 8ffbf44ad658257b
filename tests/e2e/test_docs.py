"""The examples of docs/python.md that need a cloud. test_component_examples.py runs the others."""

import shutil
import sys

from tests.support.fleet import pair
from tests.support.manual import AS_PULUMI_PROGRAM, AS_SCRIPTS, PYTHON, ROOT


def test_the_examples_print_what_the_page_shows(rig_for):
    rig = rig_for(pair())
    shutil.copytree(rig.sandbox.inventory, rig.cwd / "app-interface")
    for heading in AS_SCRIPTS:
        section = PYTHON[heading]
        script = rig.cwd / "example.py"
        script.write_text(section.block("python"))
        result = rig.run(script, program=sys.executable, env={"MOORINGS_INVENTORY": None})
        assert result.out == section.block("text"), f"{heading}\n{result}"
    assert [link[0] for link in rig.cloud.network()["peerings"]] == ["alder-to-birch"]

    shutil.copy(ROOT / "Pulumi.yaml", rig.cwd)
    (rig.cwd / "stacks").mkdir()
    program = PYTHON[AS_PULUMI_PROGRAM].block("python") + "print('the example ran')\n"
    (rig.cwd / "stacks/__main__.py").write_text(program)
    result = rig.run("pulumi", "vpc-peerings.netops", "--", "preview", "--expect-no-changes")
    assert "the example ran" in result.out, str(result)
    assert "program_edited" in result.out, str(result)
    for command in (rig.preview, rig.apply):
        assert "stacks/__main__.py does more than" in command().said("program_edited")
