"""The Pulumi program of every stack."""

import os
import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from moorings.contract.aws import AWS
from moorings.contract.cloud import Cloud, Provider
from moorings.contract.item import Item
from moorings.contract.labels import Labelled
from moorings.contract.names import ITEM_TYPE, LEDGER_NAME, LEDGER_TYPE
from moorings.contract.resource import with_secrets
from moorings.contract.state import LEDGER_VERSION, Ledger, record_inputs
from moorings.engine.providers import Caller, caller_of
from moorings.inventory.identity import Identity

PROGRAM_FILE = "MOORINGS_PROGRAM_FILE"


@dataclass(frozen=True)
class Program:
    items: tuple[Item, ...]
    providers: Mapping[Caller, Provider]
    ledger: Ledger
    cloud: Cloud = AWS
    unreached: frozenset[str] = frozenset()
    """Keys of items that are not declared to the engine, which would try their credentials."""
    left_alone: Collection[str] = ()
    """Keys of items that are never targets, and may lack some of their resources."""
    kept_outputs: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """By name, the stack's stored outputs for those items."""
    quiet: Collection[str] = ()
    """Keys of items in which no change is expected. An update does not show their labels."""

    def providers_for(self, item: Item) -> set[str]:
        """Returns the names of the providers that the item declares."""
        return {self.providers[caller_of(scope.identity)].name for scope in item.scopes()}

    def files(self) -> dict[str, bytes]:
        return {path: content for item in self.items for path, content in item.files().items()}

    def write_files(self, folder: Path) -> None:
        """Puts the items' files into the folder in which the engine and its plugins run."""
        for path, content in self.files().items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)

    def run(self) -> None:
        """Declares everything. It makes no lookup and has no side effect."""
        import pulumi

        from moorings.engine.labelling import Labelling
        from moorings.engine.neighbours import Neighbours, without_inputs

        made: dict[Caller, pulumi.ProviderResource] = {}

        def provider_for(identity: Identity) -> pulumi.ProviderResource:
            caller = caller_of(identity)
            if caller not in made:
                made[caller] = self.cloud.declare_provider(self.providers[caller])
            return made[caller]

        inputs = record_inputs(self.ledger, LEDGER_VERSION)
        ledger = pulumi.ComponentResource(LEDGER_TYPE, LEDGER_NAME, inputs)
        ledger.register_outputs({})
        outputs: dict[str, Any] = {}
        neighbours = Neighbours()
        is_shared = any(not item.scopes() for item in self.items)
        shared = self.cloud.declare_provider(None) if is_shared else None
        providers = [shared] if shared else None
        for item in (item for item in self.items if item.key not in self.unreached):
            # The engine stores a component before its children and deletes it after them, so
            # the record is there for as long as any of the item's resources, whatever fails.
            record = record_inputs(item, item.FORMAT_VERSION)
            is_left = item.key in self.left_alone
            changes: list[pulumi.ResourceTransformation] = [without_inputs] if is_left else []
            labelling = Labelling(item) if isinstance(item, Labelled) else None
            changes += [labelling.with_title] if labelling else []
            options = pulumi.ResourceOptions(providers=providers, transformations=changes)
            parent = pulumi.ComponentResource(ITEM_TYPE, item.key, record, options)
            if labelling:
                labelling.declare(parent, is_shown=not (is_left or item.key in self.quiet))
            found = item.declare(parent, provider_for, neighbours)
            outputs |= {} if is_left else {item.name: dict(found)}
            parent.register_outputs({})
        pulumi.export("items", outputs | with_secrets(self.kept_outputs, pulumi.Output.secret))


def run_prepared() -> None:
    """Runs, under the plain CLI, the program that `moorings pulumi` has prepared."""
    import pulumi

    if PROGRAM_FILE not in os.environ:
        raise pulumi.RunError(
            "This program needs an inventory's resources and keys, which Pulumi alone cannot get. "
            "Run `moorings pulumi STACK -- ARGS`, or in a pipeline `moorings preview` and `apply`."
        )
    program, warnings = pickle.loads(Path(os.environ[PROGRAM_FILE]).read_bytes())
    for warning in warnings:
        pulumi.log.warn(f"[{warning.code}] {warning.message}. {warning.remedy}")
    program.write_files(Path.cwd())
    program.run()
