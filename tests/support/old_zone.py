"""A zone file of any size whose records Terraform has made, ready for `adopt`."""

import json

import httpx

from tests.support.adoption import old_state
from tests.support.cloudflare import ACCOUNT_ID, TOKEN, Estate

_STATE = "terraform_cloudflare_dns-acme-corp-zone.tfstate"


def zone_to_adopt(records):
    estate = Estate().zone_file(*records, max_records=len(records), plan="enterprise")
    listed = [{"integration": "terraform-cloudflare-dns", "key": "unused"}]
    estate.files["/aws/netops-state.yml"]["integrations"] = listed
    return estate


def make_as_terraform_did(rig, records):
    """Makes the zone and these records through the API, and stores their old state."""
    url, headers = rig.sandbox.cloudflare.url, {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as api:

        def post(path, **body):
            return api.post(path, json=body).raise_for_status().json()["result"]

        zone = post("zones", name="corp.example", account={"id": ACCOUNT_ID})["id"]
        post(f"zones/{zone}/subscription", rate_plan={"id": "enterprise"})
        noted = [("cloudflare_zone.corp-zone", {"id": zone, "zone": "corp.example"})]
        for one in records:
            fields = {field: one[field] for field in ("name", "type", "ttl")}
            made = post(f"zones/{zone}/dns_records", content=one["value"], **fields)
            noted.append((f"cloudflare_record.{one['identifier']}", made | {"zone_id": zone}))
    state = json.dumps(old_state(*noted)).encode()
    rig.cloud.client("s3", "netops").put_object(Bucket="netops-state", Key=_STATE, Body=state)
