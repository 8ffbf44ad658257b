"""Certificates, zones, CloudFront, s3-sqs and the user for secrets, without engine or cloud."""

import json

import pytest

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldState
from moorings.contract.plan import Change
from moorings.integrations.aws_resources.exposures import exposures
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.integrations.aws_resources.kinds.acm import CERTIFICATE
from moorings.integrations.aws_resources.kinds.cloudfront_key import PUBLIC_KEY
from moorings.integrations.aws_resources.kinds.cloudfront_logs import BUCKET_ACL
from moorings.integrations.aws_resources.kinds.cloudfront_types import DISTRIBUTION
from moorings.integrations.aws_resources.kinds.route53_zone import RECORD, ZONE
from moorings.integrations.aws_resources.kinds.s3_types import LOG_WRITERS
from moorings.problems import errors_in
from tests.support.adoption import old_state
from tests.support.namespaces import UID, Shop, bucket_policy, registered, statements
from tests.support.web_kinds import BEHAVIOR, PARTNER, key_pair, site, weighted
from tests.unit.test_aws_leftovers import after, fail_create

TLS, SECRET = key_pair(), {"path": "secrets/shop/tls", "field": "all"}
WWW = {"name": "www", "type": "A", "records": ["192.0.2.1"]}
CNAME = {"name": "www", "type": "CNAME", "records": ["example.net"]}
ALIAS = {"name": "lb.example.net", "zone_id": "Z1", "evaluate_target_health": False}
DOMAIN = {"domain_name": "example.com"}
OWN_CERTIFICATE = {"acm_certificate_arn": f"arn:aws:acm:eu-west-1:{UID}:certificate/1"}
LOGS = {"bucket": "shop.logs.s3.eu-west-1.amazonaws.com"}


def zone(*records):
    return "route53-zone", {"name": "example.com", "records": json.loads(json.dumps(records))}


def served(**more):
    return "s3-cloudfront", {"defaults": site(**more)}


def behaving(**more):
    return served(default_cache_behavior=BEHAVIOR | more)


def shop_with(kind, fields, identifier="thing"):
    return Shop().add(kind, identifier, **fields)


def said(desired, code):
    [problem] = (problem for problem in desired.problems if problem.code == code)
    return f"{problem.message} {problem.remedy}"


@pytest.fixture
def desk(desk):
    desk.vault[SECRET["path"]] = dict(TLS)
    desk.aws.answers |= {
        "list_public_keys": {"PublicKeyList": {}},
        "list_key_groups": {"KeyGroupList": {}},
    }
    return desk


def test_a_record_is_read_as_people_type_it(desk):
    place = {"set_identifier": "de", "geolocation_routing_policy": {"country": "de"}}
    desired = desk.desire(shop_with(*zone(WWW | place, WWW | {"name": "www.other.com."})))
    assert "becomes www.other.com.example.com" in said(desired, "no_effect")
    sent = [one.get("geolocationRoutingPolicies") for one in registered(desired.items).values()]
    assert [*filter(None, sent)] == [[{"country": "DE"}]]


def test_a_kind_in_capitals_gets_a_suggestion(desk):
    assert "Did you mean `acm`?" in said(desk.desire(shop_with("ACM", {})), "not_supported")


# An entry, the start of the line that is blamed, and words of the message or the remedy.
REFUSED = [
    (("secrets-manager-service-account", {"secrets_prefix": "a b"}), "secrets_prefix", "letters"),
    (("s3-sqs", {"defaults": {"message_retention_seconds": 5}}), "message_retention", "Use 60"),
    (
        ("s3-sqs", {"defaults": {"key_usage": "sign_verify"}, "kms_encryption": True}),
        "key_u",
        "ENC",
    ),
    (("s3-sqs", {"defaults": {"sqs_identifier": "other"}}), "- provider", "both thing-sqs and"),
    (("acm", {}), "identifier", "exactly one"),
    (("acm", {"domain": DOMAIN, "secret": SECRET}), "secret", "exactly one"),
    (("acm", {"domain": {"domain_name": "example.com."}}), "domain_name", "no dot"),
    (("acm", {"domain": {"domain_name": "a" * 60 + ".example.com"}}), "domain", "at most 64"),
    (zone(WWW | {"_healthcheck": {"port": 1}}), "_healthcheck", "never applied"),
    (zone(WWW | {"tll": 5}), "tll", "Did you mean `ttl`?"),
    (zone(WWW | {"health_check_id": "a"}), "health_check_id", "unknown field"),
    (zone(WWW | {"name": "@"}), "- name: '@'", "the zone's name"),
    (zone(WWW | {"records": ["2001:db8::1"]}), "records", "such as 192.0.2.1"),
    (zone(WWW | {"type": "MX"}), "records", "10 mail"),
    (zone(WWW | {"type": "TXT", "records": ["x" * 256]}), "records", "every 255"),
    (zone(WWW | {"type": "TXT", "records": ['"quoted"']}), "records", "Leave out the quotes"),
    (zone(WWW | {"alias": ALIAS}), "- name", "exactly one"),
    (zone({"name": "a", "type": "A", "alias": ALIAS, "ttl": 5}), "ttl", "is an alias"),
    (zone(CNAME | {"name": "example.com"}), "type", "top of the zone"),
    (zone(WWW, CNAME), "- name", "must be alone"),
    (zone(WWW, WWW | {"name": "WWW.example.com."}), "- name: WWW", "in one record"),
    (zone(weighted("a", 1), weighted("a", 2)), "- name", "own `set_identifier`"),
    (zone(weighted("a", 256)), "weighted_routing_policy", "0 to 255"),
    (zone(WWW | {"set_identifier": "a"}), "set_identifier", "routing policy"),
    (("s3-cloudfront", {"defaults": site() | {"get_object_enable_dirs": []}}), "get_", "nothing"),
    (served(aliases=["example.com"]), "aliases", "covers no alias"),
    (
        served(viewer_certificate=OWN_CERTIFICATE | {"ssl_support_method": "vip"}),
        "viewer_c",
        "us-e",
    ),
    (served(price_class="cheap"), "price_class", "PriceClass_100"),
    (served(custom_error_response={"error_code": 404, "response_code": 200}), "custom_", "both"),
    (served(logging_config={"bucket": "logs"}), "bucket", "s3.amazonaws.com"),
    (served(logging_config=LOGS | {"external_account_id": UID}), "external_", "canonical"),
    (served(origin_group=[{"origin_id": "a"}]), "origin_group", "only origin"),
    (behaving(cache_policy_id="a"), "default_cache_behavior", "exactly one"),
    (behaving(allowed_methods=["GET", "HEAD", "PUT"]), "default_cache_behavior", "all seven"),
    (behaving(min_ttl=9, max_ttl=1), "default_cache_behavior", "out of order"),
]
TOLD = {"destination_type": "sns", "destination": "t", "event_type": ["s3:ObjectRemoved:*"]}
WARNED = [
    (("acm", {"secret": SECRET | {"revision": 3}}), "revision", "Did you mean `version`?"),
    (
        ("s3-sqs", {"defaults": {"event_notifications": [TOLD | {"prefix": "in/"}]}}),
        "prefix",
        "Did you mean `filter_prefix`?",
    ),
    (("secrets-manager-service-account", {"secrets_prefix": "a*"}), "secrets_", "other teams"),
    (("s3-sqs", {"defaults": {}, "overrides": {"acl": "nonsense"}}), "overrides", "no effect"),
    (("s3-sqs", {"defaults": {}, "s3_events": ["nonsense"]}), "s3_events", "`defaults` file"),
    (served(origin=[{"origin_id": "a"}]), "origin", "no effect"),
    (("s3-cloudfront", {"defaults": site() | {"get_object_enable_dirs": ["a/"]}}), "get_", "a//"),
]


@pytest.mark.parametrize(("cases", "is_error"), [(REFUSED, True), (WARNED, False)])
def test_each_fault_is_told_at_its_line_and_blames_only_its_entry(check, line_at, cases, is_error):
    shop = Shop()
    for number, ((kind, fields), _, _) in enumerate(cases):
        shop.add(kind, f"n{number}-thing", **fields)
    problems = check(shop)
    for number, ((kind, _), line, words) in enumerate(cases):
        [problem] = (one for one in problems if one.items == (f"n{number}-thing-{kind}",))
        assert problem.is_error == is_error, problem
        assert line_at(problem).startswith(line), problem
        assert words in f"{problem.message} {problem.remedy}".replace(f"n{number}-", ""), problem


def test_the_queues_user_needs_a_name_that_iam_takes(check):
    assert check(shop_with("s3-sqs", {"defaults": {}}, "a" * 60)) == ()
    [problem] = check(shop_with("s3-sqs", {"defaults": {}}, "a" * 61))
    assert "up to 60" in problem.remedy


def test_govcloud_has_its_own_arns_and_no_cloudfront(desk):
    shop = Shop(partition="aws-us-gov", resourcesDefaultRegion="us-gov-west-1")
    shop.add("secrets-manager-service-account", "reader", secrets_prefix="shop")
    [_, own] = statements(desk.resources(shop)["iam.Policy", "reader"])
    assert own["Resource"] == ["arn:aws-us-gov:secretsmanager:*:*:secret:shop/*"]
    shop.add("s3-cloudfront-public-key", "signing", secret=SECRET)
    assert "GovCloud has no CloudFront" in said(desk.desire(shop), "invalid_value")


def test_a_bucket_has_one_notification_in_its_own_region_and_may_serve_other_buckets(desk):
    removed = {"destination_type": "sns", "destination": "t", "event_type": ["s3:ObjectRemoved:*"]}
    shop = Shop(supportedDeploymentRegions=["us-east-1", "eu-west-1"])
    copying = [{"rule_name": "copy", "destination_bucket_identifier": "inbox"}]
    shop.add("s3", "source", defaults={"replication_configurations": copying})
    shop.add("s3-sqs", "inbox", region="eu-west-1", defaults={"event_notifications": [removed]})
    made = desk.resources(shop)
    told = made["s3.BucketNotification", "inbox"]
    assert (told["region"], len(told["queues"]), len(told["topics"])) == ("eu-west-1", 1, 1)
    assert "namespace" in made["iam.User", "inbox"]["tags"]
    assert "namespace" not in made["iam.User", "inbox-sqs"]["tags"]


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("acm", "key", None),
        ("acm", "key", TLS["key"].replace("PRIVATE", "ENCRYPTED PRIVATE")),
        ("acm", "certificate", TLS["certificate"] + TLS["key"]),
        ("acm", "certificate", TLS["certificate"] * 2),
        ("acm", "caCertificate", 7),
        ("s3-cloudfront-public-key", "cloudfront_public_key", TLS["key"]),
    ],
    ids=range(6),
)
def test_only_the_right_pem_leaves_vault(desk, kind, field, value):
    desk.vault[SECRET["path"]][field] = value
    [problem] = errors_in(desk.desire(shop_with(kind, {"secret": SECRET})).problems)
    assert f"`{field}`" in problem.message
    assert TLS["key"].splitlines()[1] not in repr(problem)


def test_an_imported_certificate_is_secret_in_state_and_can_be_frozen(desk):
    shop = shop_with("acm", {"secret": SECRET})
    before = desk.apply(shop)
    assert before["acm.Certificate", "thing/imported"].secret == {"privateKey"}
    assert "BEGIN" not in desk.items(shop)["acm/thing"].model_dump_json()
    desk.vault.clear()
    assert registered(desk.desire(shop, unmanaged_kinds=["acm"]).items) == before


@pytest.mark.parametrize("chain", [{}, {"caCertificate": ""}])
def test_an_empty_chain_is_published_and_a_missing_one_is_not(desk, chain):
    desk.vault[SECRET["path"]] = {name: TLS[name] for name in ("key", "certificate")} | chain
    desk.apply(shop := shop_with("acm", {"secret": SECRET}))
    published = desk.published(shop, "acm/thing")
    assert {key: published[key] for key in published.keys() & {"caCertificate"}} == chain


def test_a_field_that_only_s3_reads_is_a_warning_on_a_new_bucket_too(desk):
    fields = {"defaults": {}, "bucket_policy": bucket_policy("thing"), "sqs_identifier": "jobs"}
    shop = shop_with("s3-sqs", fields)
    assert [(p.code, p.is_error) for p in desk.desire(shop).problems] == [("no_effect", False)] * 2
    assert ("s3.BucketPolicy", "thing") not in desk.resources(shop)


def test_a_certificates_failure_replacement_and_use_are_told(desk):
    shop = shop_with("acm", {"domain": dict(DOMAIN)})
    options = desk.apply(shop)["acm.Certificate", "thing"].options
    assert options.delete_before_replace is False
    live = {"Status": "FAILED", "FailureReason": "CAA_ERROR", "InUseBy": ["a-listener"]}
    desk.aws.answers["describe_certificate"] = {"Certificate": live}
    assert "FAILED (CAA_ERROR)" in said(desk.desire(shop), "certificate_unusable")
    shop.listed("thing")["domain"]["alternate_names"] = ["www.example.com"]
    assert "a-listener" in said(desk.desire(shop), "arn_changes")
    assert "a-listener" in said(desk.desire(shop.drop("thing")), "resource_in_use")


def test_a_public_key_is_replaced_only_for_another_key_and_not_while_in_use(desk):
    shop = shop_with("s3-cloudfront-public-key", {"secret": SECRET})
    before, stored = desk.apply(shop), desk.vault[SECRET["path"]]
    group = {"KeyGroup": {"KeyGroupConfig": {"Name": "signers", "Items": ["id-of-thing"]}}}
    desk.aws.answers["list_key_groups"] = {"KeyGroupList": {"Items": [group]}}
    stored["cloudfront_public_key"] = text = TLS["cloudfront_public_key"].replace("\n", "\r\n")
    assert desk.resources(shop) == before
    assert desk.published(shop, "s3-cloudfront-public-key/thing")["key"] == text
    stored |= key_pair()
    assert "key group signers" in said(desk.desire(shop), "resource_in_use")
    group["KeyGroup"]["KeyGroupConfig"]["Items"] = []
    assert desk.published(shop, "s3-cloudfront-public-key/thing")["key"] is None


def records_in(made):
    return {name: inputs for (kind, name), inputs in made.items() if kind == "route53.Record"}


def has_live(desk, *records):
    listed = [{"Name": "example.com.", "Type": kind} for kind in ("NS", "SOA")] + [*records]

    def page(**asked):
        start = int(asked.get("StartRecordName", 0))
        more = {"IsTruncated": start + 1 < len(listed), "NextRecordName": str(start + 1)}
        return {"ResourceRecordSets": [listed[start]], **more}

    desk.aws.answers["list_resource_record_sets"] = page


def test_records_keep_their_names_in_any_order_and_spelling(desk):
    before = records_in(desk.apply(shop_with(*zone(WWW, weighted("a", 1), weighted("b", 2)))))
    shop = shop_with(*zone(weighted("b", 2), weighted("a", 1), WWW | {"name": "WWW.example.com."}))
    assert records_in(desk.resources(shop)) == before
    item = desk.items(shop)["route53-zone/thing"]
    [address] = item.addresses_of(ResourceKey(RECORD, "thing/api.example.com/A/a"))
    assert address == ("aws_route53_record", "api_example_com_A_2")


def test_a_record_takes_the_place_of_one_that_it_cannot_stand_beside(desk):
    desk.apply(shop_with(*zone(WWW | {"name": "api"})))
    shop = shop_with(*zone(weighted("a", 1), weighted("b", 2)))
    heir, other = "thing/api.example.com/A", "thing/api.example.com/A/b"
    parts = desk.items(shop)["route53-zone/thing"].parts
    assert parts[ResourceKey(RECORD, other)].after == (ResourceKey(RECORD, heir),)
    made = records_in(desk.apply(shop))
    assert {name: one["setIdentifier"] for name, one in made.items()} == {heir: "a", other: "b"}
    assert records_in(desk.resources(shop)) == made

    alias = CNAME | {"name": "api"}
    assert "all but one" in said(desk.desire(shop_with(*zone(alias))), "record_conflict")
    desk.apply(shop_with(*zone(weighted("a", 1))))
    assert [*records_in(desk.resources(shop_with(*zone(alias))))] == [heir]


def test_other_peoples_records_are_neither_overwritten_nor_deleted(desk):
    desk.apply(shop := shop_with(*zone(WWW)))
    has_live(
        desk, {"Name": "www.example.com.", "Type": "A"}, {"Name": r"\052.example.com.", "Type": "A"}
    )
    assert desk.codes(shop) == set()
    assert desk.codes(shop_with(*zone(WWW, WWW | {"name": "*"}))) == {"unmanaged_resource"}
    shop.listed("thing")["name"] = "example.org"
    assert desk.codes(shop) == {"zone_not_empty"}
    assert "declares: *.example.com A Stop" in said(
        desk.desire(shop.drop("thing")), "zone_not_empty"
    )
    has_live(desk, {"Name": "www.example.com.", "Type": "A"})
    assert desk.codes(shop) == set()


def hosted(zone_id, reference="by-hand"):
    return {"Id": f"/hostedzone/{zone_id}", "Name": "example.com.", "CallerReference": reference}


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "is_ours"), [(5, True), (-60, False)])
def test_what_a_killed_run_has_made_is_told_by_its_time(desk, seconds, is_ours):
    time = after(seconds)
    reference = f"terraform-{time:%Y%m%d%H%M%S}123400000001"
    origins = {"Items": [{"DomainName": "thing.s3.us-east-1.amazonaws.com"}]}
    key = {"Id": "ours", "Name": "thing", "CreatedTime": time}
    key["EncodedKey"], tags = TLS["cloudfront_public_key"], [{"Key": "app", "Value": "webshop"}]
    desk.aws.answers |= {
        "list_hosted_zones": {"HostedZones": [hosted("theirs"), hosted("ours", reference)]},
        "list_distributions": {"DistributionList": {"Items": [{"Id": "ours", "Origins": origins}]}},
        "get_distribution_config": {"DistributionConfig": {"CallerReference": reference}},
        "list_certificates": {"CertificateSummaryList": [{"CertificateArn": "ours"}]},
        "describe_certificate": {"Certificate": {"Type": "IMPORTED", "ImportedAt": time}},
        "get_certificate": {"Certificate": TLS["certificate"]},
        "list_tags_for_certificate": {"Tags": tags},
        "list_tags_for_resource": {"Tags": {"Items": tags}},
    }
    empty = desk.state
    for entry, lost in (
        (zone(), (ZONE, "thing")),
        (served(), (DISTRIBUTION, "thing")),
        (("acm", {"secret": SECRET}), (CERTIFICATE, "thing/imported")),
        (("s3-cloudfront-public-key", {"secret": SECRET}), (PUBLIC_KEY, "thing")),
    ):
        desk.state = empty
        desk.apply(shop := shop_with(*entry))
        fail_create(desk, lost, {"tags": {"app": "webshop"}}, is_cut_short=True)
        desk.aws.answers["list_public_keys"] = {
            "PublicKeyList": {"Items": [key] * (PUBLIC_KEY in lost)}
        }
        assert [found.id for found in desk.desire(shop).imports] == ["ours"] * is_ours, lost


def test_live_adoption_takes_the_only_zone_of_a_name_with_its_records(desk):
    def matches():
        context = desk.context(
            shop_with(*zone(WWW, CNAME | {"name": "new"})), item=["thing-route53-zone"]
        )
        return AwsResources().match(context, desk.state, None, ())

    zones = [hosted("Z1"), hosted("Z2") | {"Config": {"PrivateZone": True}}]
    desk.aws.answers["list_hosted_zones"] = {"HostedZones": zones}
    has_live(desk, {"Name": "www.example.com.", "Type": "A"})
    assert [match.import_id for match in matches().found] == ["Z1", "Z1_www.example.com_A"]
    zones.append(hosted("Z3"))
    assert "Z1, Z3" in said(matches().desired, "ambiguous_resource")


def test_two_old_zones_of_one_name_are_both_adopted(desk):
    shop, ids = Shop(), {"blue": "Z1", "green": "Z2"}
    for name in ids:
        shop.add("route53-zone", name, name="example.com")
    old = old_state(
        *((f"aws_route53_zone.{n}", {"id": z, "name": "example.com"}) for n, z in ids.items())
    )
    state = OldState.parse(json.dumps(old).encode(), "old")
    matches = AwsResources().match(desk.context(shop), desk.state, state, ())
    assert not errors_in(matches.desired.problems)
    assert [match.import_id for match in matches.found] == [*ids.values()]


def test_an_old_certificate_of_the_other_form_is_not_imported_over(desk):
    old = old_state(("aws_acm_certificate.thing", {"id": "issued", "domain_name": "example.com"}))
    state = OldState.parse(json.dumps(old).encode(), "old")
    for fields, ids in (({"domain": DOMAIN}, ["issued@us-east-1"]), ({"secret": SECRET}, [])):
        found = AwsResources().match(desk.context(shop_with("acm", fields)), desk.state, state, ())
        assert [match.import_id for match in found.found] == ids


def test_a_policy_with_a_single_statement_gains_the_identitys(desk):
    policy = bucket_policy("thing")
    [policy["Statement"]] = policy["Statement"]
    shop = shop_with("s3-cloudfront", {"defaults": site(), "bucket_policy": policy})
    own, added = statements(desk.resources(shop)["s3.BucketPolicy", "thing"])
    assert (own["Effect"], added["Resource"]) == ("Deny", ["arn:aws:s3:::thing/public/*"])


def test_a_distribution_keeps_what_no_file_declared_and_loses_what_one_did(desk):
    desk.apply(
        shop_with(
            *served(
                comment="old",
                restrictions={
                    "geo_restriction": {"restriction_type": "whitelist", "locations": ["DE"]}
                },
            )
        )
    )
    made = desk.resources(shop_with(*served()))["cloudfront.Distribution", "thing"]
    assert {"webAclId", "comment"} & {*made.options.ignore_changes} == {"webAclId"}
    assert made["restrictions"]["geoRestriction"] == {"restrictionType": "none", "locations": []}


def test_entries_share_a_log_buckets_acl_in_its_region(desk):
    shop = Shop()
    for name in ("one", "two"):
        shop.add("s3-cloudfront", name, defaults=site(logging_config=LOGS))
    assert "shop.logs does not exist" in said(desk.desire(shop), "log_bucket_unready")
    ownership = {"ObjectOwnership": "BucketOwnerEnforced"}
    theirs = {"Grantee": {"ID": "theirs"}, "Permission": "READ"}
    desk.aws.answers |= {
        "get_bucket_location": {"LocationConstraint": "EU"},
        "get_bucket_ownership_controls": {"OwnershipControls": {"Rules": [ownership]}},
        "get_bucket_acl": {"Owner": {"ID": "owner"}, "Grants": [theirs]},
    }
    assert "BucketOwnerPreferred" in said(desk.desire(shop), "log_bucket_unready")
    ownership["ObjectOwnership"] = "BucketOwnerPreferred"
    acl = desk.resources(shop)["s3.BucketAcl", "shop.logs"]
    ids = [grant["grantee"]["id"] for grant in acl["accessControlPolicy"]["grants"]]
    assert (acl["region"], ids) == ("eu-west-1", ["owner", LOG_WRITERS["aws"], "theirs"])
    items = desk.items(shop)
    assert items["s3-cloudfront/one"].depends_on(items["s3-cloudfront-log-access/shop.logs"])

    shop.defaults("two")["distribution_config"]["logging_config"]["external_account_id"] = PARTNER
    assert "same `external_account_id`" in said(desk.desire(shop), "duplicate_resource")


def test_a_plan_says_what_cloudfront_opens():
    def opened(token, old, new):
        change = Change("update", token, "name", "thing", old=old, new=new)
        return [one.audience for one in exposures(change, UID)]

    signed, free = ({"defaultCacheBehavior": {"trustedKeyGroups": keys}} for keys in (["a"], []))
    assert opened(DISTRIBUTION, signed, free) == ["internet"]
    assert opened(DISTRIBUTION, {"enabled": False}, {"enabled": True}) == ["internet"]
    assert opened(DISTRIBUTION, free, signed) == []
    assert opened(DISTRIBUTION, {}, free | {"enabled": False}) == []
    ids = ("owner", LOG_WRITERS["aws"], PARTNER)
    grants = [{"grantee": {"id": one}, "permission": "FULL_CONTROL"} for one in ids]
    acl = {"accessControlPolicy": {"owner": {"id": "owner"}, "grants": grants}}
    assert opened(BUCKET_ACL, {}, acl) == ["account"]


def limited(kind, *countries):
    return {
        "restrictions": {"geoRestriction": {"restrictionType": kind, "locations": [*countries]}}
    }


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (limited("whitelist", "DE"), limited("none"), "is no longer limited to DE"),
        (limited("whitelist", "DE"), limited("blacklist", "FR"), "is no longer limited to DE"),
        (limited("whitelist", "DE"), limited("whitelist", "DE", "FR"), "now serves FR"),
        (limited("blacklist", "DE", "FR"), limited("blacklist", "DE"), "now serves FR"),
        (limited("blacklist", "DE", "FR"), limited("none"), "now serves DE, FR"),
        (limited("blacklist", "DE", "FR"), limited("whitelist", "FR", "US"), "now serves FR"),
        ({"webAclId": "arn"}, {}, "loses its web ACL"),
        (limited("whitelist", "DE", "FR"), limited("whitelist", "DE"), None),
        (limited("none"), limited("blacklist", "DE"), None),
        ({"webAclId": "arn"}, {"webAclId": "other"}, None),
    ],
)
def test_a_plan_says_when_a_distribution_serves_more_viewers(old, new, said):
    change = Change("update", DISTRIBUTION, "name", "thing", old=old, new=new)
    assert [one.text for one in exposures(change, UID)] == ([said] if said else [])
    assert [*exposures(Change("delete", DISTRIBUTION, "name", "thing", old=old), UID)] == []


def test_a_log_bucket_is_not_deleted_while_an_entry_logs_to_it(desk):
    shop = Shop().add("s3", "cdn-logs")
    desk.apply(shop)
    desk.aws.answers |= {
        "get_bucket_location": {"LocationConstraint": None},
        "get_bucket_acl": {"Owner": {"ID": "owner"}, "Grants": []},
    }
    logs = {"bucket": "cdn-logs.s3.amazonaws.com"}
    desk.apply(shop.add("s3-cloudfront", "site", defaults=site(logging_config=logs)))
    [error] = errors_in(desk.desire(shop.drop("cdn-logs")).problems)
    assert (error.code, error.items) == ("broken_ref", ("cdn-logs-s3",))
    del shop.defaults("site")["distribution_config"]["logging_config"]
    assert desk.codes(shop) == set()


def test_a_light_run_publishes_a_public_key_only_if_it_is_the_applied_one(desk):
    def published():
        [item] = desk.items(shop, light=True).values()
        return item.outputs(desk.state.cloud)

    desk.apply(shop := shop_with("s3-cloudfront-public-key", {"secret": SECRET}))
    assert published() == {"id": "id-of-thing", "key": TLS["cloudfront_public_key"]}
    for other in (key_pair(), {}):
        desk.vault[SECRET["path"]] = other
        assert published()["key"] is None
