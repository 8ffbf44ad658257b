"""Certificates, zones, CloudFront, s3-sqs and the user for secrets, on the real provider."""

import ast
import json
from concurrent.futures import ThreadPoolExecutor

from moorings.integrations.aws_resources.caller_references import time_in
from tests.support.adoption import adopt
from tests.support.cloud import change_records
from tests.support.isolation import break_every_entry
from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside
from tests.support.tofu import Tofu
from tests.support.web_kinds import PARTNER, add_web_kinds, key_pair, web_kinds_in_terraform

LOG_DELIVERY = "http://acs.amazonaws.com/groups/s3/LogDelivery"
OF_ONE_SITE = {"certificates": 2, "access keys": 5} | dict.fromkeys(
    ("zones", "distributions", "identities", "public keys", "KMS keys"), 1
)


class Site:
    """Reads the entries whose identifiers start with `new` back from AWS."""

    def __init__(self, rig):
        self.store = Inside(rig.sandbox.clusters["alder"], "store")
        for service in ("acm", "cloudfront", "iam", "kms", "route53", "s3", "sqs"):
            setattr(self, service, rig.cloud.client(service, "shop"))

    def zones(self):
        return {zone["Name"]: zone for zone in self.route53.list_hosted_zones()["HostedZones"]}

    def census(self):
        """Counts what has no name in AWS, of both sites."""
        identities = self.cloudfront.list_cloud_front_origin_access_identities()
        kms = self.kms
        keys = (kms.describe_key(KeyId=key["KeyId"]) for key in kms.list_keys()["Keys"])
        users = [user["UserName"] for user in self.iam.list_users()["Users"]]
        return {
            "zones": len(self.route53.list_hosted_zones()["HostedZones"]),
            "certificates": len(self.acm.list_certificates()["CertificateSummaryList"]),
            "distributions": len(self.distributions()),
            "identities": identities["CloudFrontOriginAccessIdentityList"]["Quantity"],
            "public keys": self.cloudfront.list_public_keys()["PublicKeyList"]["Quantity"],
            "KMS keys": sum(key["KeyMetadata"]["KeyState"] == "Enabled" for key in keys),
            "access keys": sum(
                len(self.iam.list_access_keys(UserName=user)["AccessKeyMetadata"])
                for user in users
                if user.startswith(("new-", "old-"))
            ),
        }

    def records(self):
        zone = self.zones()["new.example.com."]["Id"]
        return {
            (one["Name"].partition(".")[0], one["Type"], one.get("Weight"))
            for one in self.route53.list_resource_record_sets(HostedZoneId=zone)[
                "ResourceRecordSets"
            ]
            if one["Type"] not in ("NS", "SOA")
        }

    def distributions(self):
        listed = self.cloudfront.list_distributions()["DistributionList"]["Items"]
        return {one["DomainName"]: one["Id"] for one in listed}

    def distribution(self):
        domain = self.store.data("new-site-s3-cloudfront")["distribution_domain"]
        found = self.cloudfront.get_distribution_config(Id=self.distributions()[domain])
        return found["DistributionConfig"]

    def grantees(self):
        grants = self.s3.get_bucket_acl(Bucket="new-logs")["Grants"]
        return {grant["Grantee"].get("ID") or grant["Grantee"]["URI"] for grant in grants}

    def queue(self):
        url = self.store.data("new-inbox-s3-sqs")["new-inbox-sqs"]
        return self.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]

    def rights(self, user):
        [policy] = self.iam.list_attached_user_policies(UserName=user)["AttachedPolicies"]
        arn = policy["PolicyArn"]
        version = self.iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
        return json.dumps(
            self.iam.get_policy_version(PolicyArn=arn, VersionId=version), default=str
        )


def created(rig, site, tls):
    assert {op for op, _ in rig.apply().changes} <= {"create", "update"}
    assert "secret:shop/*" in site.rights("new-reader")
    zone = site.zones()["new.example.com."]
    assert zone["Id"].removeprefix("/") in site.rights("new-dns")
    assert {("www", "CNAME", None), ("api", "A", 90), ("shop", "A", None)} < site.records()
    queue = site.queue()
    [told] = site.s3.get_bucket_notification_configuration(Bucket="new-inbox")[
        "QueueConfigurations"
    ]
    assert (told["QueueArn"], queue["VisibilityTimeout"]) == (queue["QueueArn"], "60")
    assert queue["KmsMasterKeyId"] in site.rights("new-inbox-sqs")
    own, config = site.store.data("new-own-acm"), site.distribution()
    assert (own["key"], own["domain_validation_options"]) == (tls["key"], "")
    assert site.store.data("new-issued-acm")["status"] == "PENDING_VALIDATION"
    signing = site.store.data("new-signing-s3-cloudfront-public-key")
    key = site.cloudfront.get_public_key(Id=signing["id"])["PublicKey"]["PublicKeyConfig"]
    assert key["EncodedKey"] == signing["key"] + "\n"
    assert config["DefaultCacheBehavior"]["FunctionAssociations"]["Quantity"] == 1
    [origin] = config["Origins"]["Items"]
    assert origin["DomainName"] == "new-site.s3.us-east-1.amazonaws.com"
    identity = origin["S3OriginConfig"]["OriginAccessIdentity"].rpartition("/")[2]
    assert identity in site.s3.get_bucket_policy(Bucket="new-site")["Policy"]
    assert {PARTNER, LOG_DELIVERY} < site.grantees()
    # `repair` dates what a killed run has made by these.
    assert all(time_in(made["CallerReference"]) for made in (zone, config))
    assert rig.preview("--full").changes == []


def updated(rig, site, shop):
    tls, before = key_pair(), site.store.data("new-inbox-s3-sqs")
    rig.vault.post("secrets/data/shop/tls", json={"data": tls}).raise_for_status()
    shop["shop"]["deleteKeys"] = [before["sqs_aws_access_key_id"]]
    shop.listed("new-reader")["secrets_prefix"] = "store"
    del shop.defaults("new-inbox")["visibility_timeout_seconds"]
    config = shop.defaults("new-site")["distribution_config"]
    del config["comment"], config["logging_config"]["external_account_id"]
    del config["default_cache_behavior"]["trusted_key_groups"]
    del config["default_cache_behavior"]["default_ttl"]
    [proof, _] = ast.literal_eval(site.store.data("new-issued-acm")["domain_validation_options"])
    records = shop.listed("new-dns")["records"]
    records[0] = {"name": "www", "type": "A", "records": ["192.0.2.7"]}
    name, value = proof["resource_record_name"], proof["resource_record_value"]
    records.insert(0, {"name": name, "type": "CNAME", "records": [value]})
    shop["shop"]["deletionApprovals"] = [
        {"type": "aws_cloudfront_public_key", "name": "new-signing", "expiration": "2999-01-01"},
        {
            "type": "aws_route53_record",
            "name": "www_new_example_com_CNAME",
            "expiration": "2999-01-01",
        },
    ]
    arn = site.store.data("new-own-acm")["arn"]

    result = rig.save().apply()
    assert [change for change in result.changes if change[0] != "update"] == [
        ("create", "AccessKey"),
        ("create", "Record"),
        ("replace", "PublicKey"),
        ("replace", "Record"),
    ]
    assert "without a signed URL" in result.out
    after = site.store.data("new-inbox-s3-sqs")
    assert {key for key in before if before[key] != after[key]} == {
        "sqs_aws_access_key_id",
        "sqs_aws_secret_access_key",
    }
    assert site.queue()["VisibilityTimeout"] == "30"
    assert "secret:store/*" in site.rights("new-reader")
    assert [one for one in site.records() if one[0] == "www"] == [("www", "A", None)]
    assert site.acm.get_certificate(CertificateArn=arn)["Certificate"] == tls["certificate"]
    assert site.store.data("new-own-acm")["key"] == tls["key"]
    config = site.distribution()
    behavior = config["DefaultCacheBehavior"]
    assert (behavior["TrustedKeyGroups"]["Quantity"], behavior["DefaultTTL"]) == (0, 0)
    assert not config["Comment"]
    assert {PARTNER, LOG_DELIVERY} & site.grantees() == {LOG_DELIVERY}

    # AWS has issued the certificate meanwhile, with no change to any file.
    assert rig.apply().changes == []
    assert site.store.data("new-issued-acm")["status"] == "ISSUED"
    return tls


def drifted(rig, site):
    config = site.distribution() | {"PriceClass": "PriceClass_100"}
    domain = site.store.data("new-site-s3-cloudfront")["distribution_domain"]
    own = site.distributions()[domain]
    etag = site.cloudfront.get_distribution_config(Id=own)["ETag"]
    site.cloudfront.update_distribution(Id=own, IfMatch=etag, DistributionConfig=config)
    found = rig.run("drift", "--format=json").stack_drift("shop")
    gone, changed = sorted(found, key=lambda one: one["field"] or "")
    assert (changed["field"], changed["actual"]) == ("priceClass", "PriceClass_100")
    assert "www.new.example.com" in gone["subject"]

    [ours] = config["Origins"]["Items"]
    config["Origins"] = {"Quantity": 2, "Items": [ours, ours | {"Id": "api"}]}
    only_germany = {"RestrictionType": "whitelist", "Quantity": 1, "Items": ["DE"]}
    config["Restrictions"] = {"GeoRestriction": only_germany}
    etag = site.cloudfront.get_distribution_config(Id=own)["ETag"]
    site.cloudfront.update_distribution(Id=own, IfMatch=etag, DistributionConfig=config)
    told = rig.apply("--enable-deletion").out
    assert all(words in told for words in ("removes the origin api", "no longer limited to DE"))
    assert ("www", "A", None) in site.records()
    config = site.distribution()
    assert config["Origins"]["Items"] == [ours]
    assert config["Restrictions"]["GeoRestriction"] == {"RestrictionType": "none", "Quantity": 0}


def displaced(rig, site):
    """A colleague points www elsewhere. The remedy is followed, and the next apply mends it."""
    zone = site.zones()["new.example.com."]["Id"]
    listed = site.route53.list_resource_record_sets(HostedZoneId=zone)["ResourceRecordSets"]
    [ours] = (one for one in listed if one["Name"].startswith("www."))
    theirs = ours | {"Type": "CNAME", "ResourceRecords": [{"Value": "elsewhere.example.net"}]}
    change_records(site.route53, zone, DELETE=ours, CREATE=theirs)
    assert "www.new.example.com CNAME" in rig.preview(expect=1).said("record_conflict")
    change_records(site.route53, zone, DELETE=theirs)


def deleted(rig, site, shop, names):
    shop.drop(*names)
    rig.save().apply("--enable-deletion")
    assert (site.store.secrets(), [*site.zones()]) == ({}, ["old.example.com."])
    assert site.census() == OF_ONE_SITE
    buckets = [bucket["Name"] for bucket in site.s3.list_buckets()["Buckets"]]
    users = [user["UserName"] for user in site.iam.list_users()["Users"]]
    assert [name for name in (*buckets, *users) if name.startswith("new-")] == ["new-logs"]


def adopted(rig, site, shop, tofu):
    add_web_kinds(shop, "old")
    rig.save().cloud.forget_calls()
    found = adopt(rig, "--from", tofu.state_file).stack("shop")
    assert found["first_apply"]["changes"] == []
    assert found["only_in_old_state"] == found["only_in_inventory"] == []
    assert {a for change in found["changes"] for a in change["addresses"]} == tofu.ids().keys()
    assert rig.apply().changes == []
    assert rig.cloud.writes() == []
    published = {}
    for name, output in tofu.state["outputs"].items():
        secret, _, key = name.partition("__")
        published.setdefault(secret, {})[key] = str(output["value"] or "")
    assert {name: site.store.data(name) for name in site.store.secrets()} == published


def test_create_update_delete_and_adopt(rig_for):
    shop, tls = Shop(), key_pair()
    names = add_web_kinds(shop, "new")
    rig = started(rig_for(shop))
    rig.vault.post("secrets/data/shop/tls", json={"data": tls}).raise_for_status()
    site = Site(rig)
    site.s3.create_bucket(Bucket="new-logs", ACL="log-delivery-write")
    site.s3.create_bucket(Bucket="old-logs")
    owner = site.s3.get_bucket_acl(Bucket="old-logs")["Owner"]["ID"]

    # The records come last, and the kill spares the wait for them.
    rig.kill_and_repair("aws-resources.shop", "^POST .*/rrset", times=5)
    # OpenTofu waits for Route 53 most of the time.
    with ThreadPoolExecutor() as pool:
        making = pool.submit(Tofu(rig, "shop").apply, web_kinds_in_terraform("old", tls, owner))
        created(rig, site, tls)
    assert site.census() == {name: 2 * number for name, number in OF_ONE_SITE.items()}
    renewed = updated(rig, site, shop)
    displaced(rig, site)
    drifted(rig, site)
    break_every_entry(rig, site.store)
    deleted(rig, site, shop, [*names, "newcomer"])
    rig.vault.post("secrets/data/shop/tls", json={"data": tls}).raise_for_status()
    adopted(rig, site, shop, making.result())

    seen = "".join(rig.transcript) + b"".join(rig.backend_files().values()).decode(errors="replace")
    assert not [pair for pair in (tls, renewed) if pair["key"].splitlines()[1] in seen]
