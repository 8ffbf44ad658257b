"""Which items a small run declares to the engine, and which of them it targets."""

from moorings.contract.names import ITEM_TYPE, STACK_TYPE, urn
from moorings.contract.state import StackState, record_inputs
from moorings.engine.planning.narrow import sliced, targeted, unexported
from moorings.engine.planning.prepare import Prepared
from moorings.engine.program import Program
from moorings.integrations import registry
from moorings.integrations.cloudflare.item import CloudflareItem
from moorings.settings import Settings
from tests.support.cloudflare import Estate, addresses


def zone_with_records(folder, number):
    inventory = Estate().zone_file(*addresses(number)).write_inventory(folder)
    [dns] = registry.selected(["cloudflare-dns"])
    declared = dns.declarations(registry.inventory(Settings(inventory=inventory)), "acme.corp-zone")
    zone, *records = items = sorted(declared.values(), key=lambda item: item.key, reverse=True)
    outputs = {"items": {item.name: {"id": item.key} for item in items}}
    entries = [{"urn": urn("s.a", STACK_TYPE, "root"), "type": STACK_TYPE, "outputs": outputs}]
    for item in items:
        holder = urn("s.a", ITEM_TYPE, item.key)
        entries.append({"urn": holder, "type": ITEM_TYPE, "inputs": record_inputs(item, 1)})
        needs = [] if item is zone else [urn("s.a", *key) for key in zone.resources()]
        own = {"parent": holder, "custom": True, "dependencies": needs}
        entries += [{"urn": urn("s.a", *key), "type": key.type, **own} for key in item.resources()]
    state = StackState("s.a", CloudflareItem, {"resources": entries})
    program = Program(tuple(items), {}, state.ledger, dns.cloud)
    return Prepared(program, state, state, (), (), ()), zone, records


def test_a_record_brings_its_zone_along_untargeted_and_the_others_keep_their_outputs(tmp_path):
    prepared, zone, (changed, *others) = zone_with_records(tmp_path, 50)
    quiet = {zone.key, *(record.key for record in others)}
    for work in (sliced(prepared, quiet), targeted(prepared, quiet)):
        assert work.program.items == (zone, changed)
        assert f"**{ITEM_TYPE}::{changed.key}" in work.targets
        assert not any(target.endswith(f"::{zone.key}") for target in work.targets)
    assert work.program.kept_outputs == {record.name: {"id": record.key} for record in others}
    assert sliced(prepared, quiet).state.items.keys() == {zone.key, changed.key}


def test_an_update_declares_all_that_depends_on_a_target_and_a_preview_need_not(tmp_path):
    prepared, zone, records = zone_with_records(tmp_path, 3)
    quiet = {record.key for record in records}
    assert targeted(prepared, quiet).program.items == (zone, *records)
    assert (sliced(prepared, quiet).program.items, sliced(prepared, quiet).targets) == ((zone,), ())


def test_an_item_whose_outputs_may_not_be_stored_is_declared(tmp_path):
    prepared, zone, (changed, lacking, other) = zone_with_records(tmp_path, 3)
    quiet = {zone.key, lacking.key, other.key}
    del prepared.stored.exported_items[lacking.name]
    assert (exporting := unexported(prepared, quiet)) == {lacking.key}
    assert targeted(prepared, quiet, exporting).program.items == (zone, changed, lacking)
    assert unexported(prepared, quiet, stale={other.key, changed.key}) == {lacking.key, other.key}


def test_an_item_whose_name_a_target_matches_too_is_declared(tmp_path):
    prepared, zone, records = zone_with_records(tmp_path, 12)
    [changed] = [record for record in records if record.key.endswith("host-1")]
    work = targeted(prepared, {zone.key, *(r.key for r in records if r is not changed)})
    declared = {item.key.rpartition("/")[2] for item in work.program.items if item is not zone}
    assert declared == {"host-1", "host-10", "host-11"}
