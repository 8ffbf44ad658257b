"""Runs that read every record of a zone do so by a listing, and still see each edit by hand."""

from tests.support.adoption import adopt
from tests.support.cloudflare import Store, addresses
from tests.support.old_zone import make_as_terraform_did, zone_to_adopt

CORP, ONLY = "corp.example", "--only=cloudflare-dns"


def test_adopt_and_the_apply_after_it_read_a_zone_by_listings(rig_for):
    records = addresses(14)
    rig = rig_for(zone_to_adopt(records))
    make_as_terraform_did(rig, records)
    stand_in, store = rig.sandbox.cloudflare, Store(rig.sandbox.cloudflare)
    live, declared = store.collection("dns_records", CORP), store.records(CORP)

    def single_reads():
        return sum(verb == "GET" and "/dns_records/" in path for verb, path in stand_in.calls)

    assert adopt(rig, ONLY).changes.count(("import", "DnsRecord")) == 14
    assert single_reads() == 2 * 10, "the import and the rehearsal of the first apply"

    for one in live.values():
        one["content"] = one["content"].replace("10.0.0.", "192.0.2.")

    def comment_once_planned(request):
        # The preview sends ten single reads, so the next one is of the update's refresh.
        if single_reads() == 10 and "/dns_records/" in request.path:
            for one in live.values():
                one["comment"] = "written after the plan"

    stand_in.calls.clear()
    stand_in.intercept = comment_once_planned
    assert rig.apply(ONLY).changes == [("update", "DnsRecord")] * 14
    assert single_reads() == 2 * 10, "the refresh of the preview and that of the update"
    assert store.records(CORP) == declared
    assert {one.get("comment") for one in live.values()} == {"written after the plan"}
