"""The pages of the manual, and which test runs each of its Python examples."""

from tests.support.page import DOCS, sections_of

ROOT = DOCS.parent
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *(ROOT / "examples").rglob("*.md")])
PYTHON = sections_of("python.md")

COMPONENT_PROGRAMS = ("Peering components", "AWS resource components")
"""Applied with the plain Pulumi CLI."""
AS_SCRIPTS = ("Preview", "Apply", "Errors", "Topology and reachability")
"""In the order in which they run."""
AS_PULUMI_PROGRAM = "The program for the Pulumi CLI"
