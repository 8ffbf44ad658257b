"""What a run of `state-buckets` is asked to do."""

from dataclasses import dataclass

from moorings.inventory import Inventory
from moorings.problems import Failure
from moorings.support.encoding import decode

COLLECTION_ROOT = "data/templating/collections/terraform-init"


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    write: bool = False
    """Change the working tree, in place of opening merge requests."""
    overwrite: bool = False
    """Consent, for this run, to replace live settings and to remove undeclared stack tags."""
    repository: str | None = None
    template: str | None = None
    import_template: str | None = None
    state_template: str | None = None
    collection_root: str = COLLECTION_ROOT


def own_template(inventory: Inventory, named: str | None, usual: str) -> tuple[str, str] | None:
    """Returns the inventory's template as name and text. Only the usual one may be absent."""
    path = named or usual
    try:
        content = inventory.resource_bytes(path)
    except Failure as failure:
        if named is None and failure.problems[0].code == "broken_ref":
            return None
        raise
    return f"resources{path}", decode(content, f"resources{path}")
