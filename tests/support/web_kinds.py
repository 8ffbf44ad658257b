"""The kinds that serve a web site, and a user for secrets, in an inventory and in Terraform."""

import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.namespaces import UID, bucket_policy
from tests.support.old_fleet import _DEFAULT_TAGS, _OWN_TAGS, _allow, _Config, _document

PARTNER = "ab" * 32
BEHAVIOR = {
    "allowed_methods": ["GET", "HEAD"],
    "cached_methods": ["GET", "HEAD"],
    "viewer_protocol_policy": "redirect-to-https",
    "forwarded_values": {"query_string": False, "cookies": {"forward": "none"}},
}


def key_pair(name="shop.example.com"):
    """The fields of a Vault secret with a new key, its certificate and its public half."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    valid = now - timedelta(days=1), now + timedelta(days=30)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *valid)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem).decode()
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return {
        "key": private.decode(),
        "certificate": certificate,
        "caCertificate": certificate,
        "cloudfront_public_key": public.decode().strip(),
    }


def distribution(**more):
    config = {
        "enabled": True,
        "default_cache_behavior": BEHAVIOR,
        "restrictions": {"geo_restriction": {"restriction_type": "none"}},
        "viewer_certificate": {"cloudfront_default_certificate": True},
    }
    return json.loads(json.dumps(config | more))


def site(**more):
    """The defaults of an s3-cloudfront entry."""
    return {"get_object_enable_dirs": ["public"], "distribution_config": distribution(**more)}


def weighted(name, weight, address="192.0.2.9"):
    routing = {"set_identifier": name, "weighted_routing_policy": {"weight": weight}}
    return {"name": "api", "type": "A", "records": [address], **routing}


def _records():
    return [
        {"name": "www", "type": "CNAME", "records": ["shop.example.net"]},
        {"name": "*.apps", "type": "A", "ttl": 60, "records": ["192.0.2.2", "192.0.2.1"]},
        weighted("blue", 90),
        weighted("green", 10),
        {
            "name": "shop",
            "type": "A",
            "alias": {"name": "lb.example.net", "zone_id": "Z1", "evaluate_target_health": False},
            "set_identifier": "europe",
            "geolocation_routing_policy": {"continent": "EU"},
        },
    ]


def _served(stem):
    signed = {"default_ttl": 60, "max_ttl": 600, "trusted_key_groups": ["signers"]}
    function = f"arn:aws:cloudfront::{UID}:function/rewrite"
    signed["function_association"] = [{"event_type": "viewer-request", "function_arn": function}]
    return {
        "wait_for_deployment": False,
        "comment": "pictures",
        "custom_error_response": [
            {"error_code": 404, "response_code": 200, "response_page_path": "/public/index.html"}
        ],
        "default_cache_behavior": BEHAVIOR | signed,
        "ordered_cache_behavior": [
            BEHAVIOR | {"path_pattern": "/public/free/*", "target_origin_id": "default"}
        ],
        "logging_config": {"bucket": f"{stem}-logs.s3.amazonaws.com", "prefix": "cdn/"},
    }


def add_web_kinds(shop, stem):
    """Adds seven entries, whose identifiers start with `stem`, and returns those."""
    secret = {"path": "secrets/shop/tls", "field": "all"}
    shop.add("secrets-manager-service-account", f"{stem}-reader", secrets_prefix="shop")
    defaults = {"filter_prefix": "in/", "visibility_timeout_seconds": 60}
    shop.add("s3-sqs", f"{stem}-inbox", defaults=defaults, kms_encryption=True)
    domain = {"domain_name": f"{stem}.example.com", "alternate_names": [f"*.{stem}.example.com"]}
    shop.add("acm", f"{stem}-issued", domain=domain)
    shop.add("acm", f"{stem}-own", secret=secret)
    shop.add("route53-zone", f"{stem}-dns", name=f"{stem}.example.com", records=_records())
    shop.add("s3-cloudfront-public-key", f"{stem}-signing", secret=dict(secret))
    defaults = site(**_served(stem))
    defaults["distribution_config"]["logging_config"]["external_account_id"] = PARTNER
    name = f"{stem}-site"
    shop.add("s3-cloudfront", name, defaults=defaults, bucket_policy=bucket_policy(name))
    return [f"{stem}-{n}" for n in ("reader", "inbox", "issued", "own", "dns", "signing", "site")]


def prepare_for_web_kinds(desk):
    """Gives a desk the secret and the log bucket that those entries need."""
    desk.vault["secrets/shop/tls"] = key_pair()
    desk.aws.answers |= {
        "list_public_keys": {"PublicKeyList": {}},
        "get_bucket_location": {"LocationConstraint": None},
        "get_bucket_acl": {"Owner": {"ID": "owner"}, "Grants": []},
    }


def web_kinds_in_terraform(stem, tls, owner):
    """What `add_web_kinds` declares, under qontract-reconcile's addresses.

    `owner` is the log bucket's, since moto gives an account another id than its buckets.
    """
    config = _Config()
    kind, arn = "secrets-manager-service-account", "arn:aws:secretsmanager:*:*:secret:shop/*"
    rights = [_allow(["secretsmanager:ListSecrets"], "*"), _allow("secretsmanager:*", [arn])]
    config.user(f"{stem}-reader", kind, rights)
    config.output(f"{stem}-reader-{kind}", secrets_prefix="shop")
    _inbox(config, f"{stem}-inbox")
    _keys(config, stem, tls)
    _zone(config, f"{stem}-dns", f"{stem}.example.com")
    _site(config, stem, owner)
    return {
        "provider": {"aws": {"region": "us-east-1", **_DEFAULT_TAGS}},
        "data": {
            "aws_cloudfront_log_delivery_canonical_user_id": {"logs": {}},
        },
        "resource": config.resources,
        "output": config.outputs,
    }


def _bucket(config, name, kind):
    bucket = config.bucket(name)
    for key in ("aws_access_key_id", "aws_secret_access_key"):
        config.outputs[f"{name}-{kind}__{key}"] = config.outputs.pop(f"{name}-s3__{key}")
    region = {"aws_region": "us-east-1", "endpoint": "s3.us-east-1.amazonaws.com"}
    config.output(f"{name}-{kind}", bucket=bucket("bucket"), **region)
    return bucket


def _inbox(config, name):
    bucket, queue_name = _bucket(config, name, "s3-sqs"), f"{name}-sqs"
    key = config.add(
        "kms_key",
        f"{name}-kms",
        description=f"app-interface created KMS key for{queue_name}",
        key_usage="ENCRYPT_DECRYPT",
        customer_master_key_spec="SYMMETRIC_DEFAULT",
        is_enabled=True,
        policy=_document(
            _allow("kms:*", "*", Principal={"AWS": f"arn:aws:iam::{UID}:root"}),
            _allow(
                ["kms:GenerateDataKey", "kms:Decrypt"],
                "*",
                Principal={"Service": "s3.amazonaws.com"},
            ),
        ),
    )
    config.add("kms_alias", f"{name}-kms", name=f"alias/{name}-kms", target_key_id=key("key_id"))
    source = {"Principal": "*", "Condition": {"ArnEquals": {"aws:SourceArn": bucket("arn")}}}
    queue = config.add(
        "sqs_queue",
        queue_name,
        name=queue_name,
        visibility_timeout_seconds=60,
        message_retention_seconds=345600,
        kms_master_key_id=key("arn"),
        policy=_document(_allow("sqs:SendMessage", f"arn:aws:sqs:*:*:{queue_name}", **source)),
    )
    told = {"id": queue_name, "events": ["s3:ObjectCreated:*"], "filter_prefix": "in/"}
    told["queue_arn"] = queue("arn")
    config.add("s3_bucket_notification", queue_name, bucket=bucket("id"), queue=[told])
    user = config.add("iam_user", queue_name, name=queue_name)
    login = config.add("iam_access_key", queue_name, user=user("name"))
    rights = _document(
        _allow(["sqs:*"], [f"arn:aws:sqs:*:{UID}:{queue_name}"]),
        _allow(["sqs:ListQueues"], "*"),
        _allow(["kms:Decrypt"], [key("arn")]),
    )
    made = config.add("iam_policy", queue_name, name=queue_name, policy=rights)
    config.add("iam_user_policy_attachment", queue_name, user=user("name"), policy_arn=made("arn"))
    config.output(
        f"{name}-s3-sqs",
        sqs_aws_access_key_id=login("id"),
        sqs_aws_secret_access_key=login("secret"),
        **{queue_name: f"https://sqs.us-east-1.amazonaws.com/{UID}/{queue_name}"},
    )


def _keys(config, stem, tls):
    forms = {
        f"{stem}-issued": {
            "domain_name": f"{stem}.example.com",
            "subject_alternative_names": [f"*.{stem}.example.com"],
            "validation_method": "DNS",
        },
        f"{stem}-own": {
            "private_key": tls["key"],
            "certificate_body": tls["certificate"],
            "certificate_chain": tls["caCertificate"],
        },
    }
    for name, arguments in forms.items():
        made = config.add("acm_certificate", name, **arguments)
        told = ("arn", "status", "domain_validation_options")
        config.output(f"{name}-acm", **{key: made(key) for key in told})
    config.output(f"{stem}-own-acm", **{k: tls[k] for k in ("key", "certificate", "caCertificate")})
    name, text = f"{stem}-signing", tls["cloudfront_public_key"]
    comment = "managed by app-interface"
    made = config.add("cloudfront_public_key", name, name=name, comment=comment, encoded_key=text)
    config.output(f"{name}-s3-cloudfront-public-key", id=made("id"), key=text)


def _zone(config, name, domain):
    zone = config.add("route53_zone", name, name=domain, tags=_OWN_TAGS)
    rest = domain.replace(".", "_")
    # The weighted records were once listed the other way round.
    addresses = ("www_{}_CNAME", "_star_apps_{}_A", "api_{}_A_2", "api_{}_A", "shop_{}_A")
    for address, record in zip(addresses, _records(), strict=True):
        ttl = {} if "alias" in record else {"ttl": 300}
        config.add("route53_record", address.format(rest), zone_id=zone("id"), **ttl | record)
    writing = ["route53:Change*", "route53:Create*", "route53:Get*", "route53:List*"]
    rights = [
        _allow(writing, f"arn:aws:route53:::hostedzone/{zone('zone_id')}"),
        _allow(["route53:List*"], "*"),
        _allow(["tag:GetResources"], "*"),
    ]
    config.user(name, "route53-zone", rights)


def _site(config, stem, owner):
    name = f"{stem}-site"
    bucket = _bucket(config, name, "s3-cloudfront")
    identity = config.add("cloudfront_origin_access_identity", name, comment=f"{name}-cf-identity")
    reading = _allow(
        "s3:GetObject",
        [f"arn:aws:s3:::{name}/public/*"],
        Sid="Grant access to CloudFront Origin Identity",
        Principal={"AWS": identity("iam_arn")},
    )
    policy = _document(*bucket_policy(name)["Statement"], reading)
    config.add("s3_bucket_policy", name, bucket=bucket("id"), policy=policy)
    grants = [
        {"grantee": {"id": one, "type": "CanonicalUser"}, "permission": "FULL_CONTROL"}
        for one in (owner, "${data.aws_cloudfront_log_delivery_canonical_user_id.logs.id}", PARTNER)
    ]
    acl = {"owner": {"id": owner}, "grant": grants}
    config.add("s3_bucket_acl", name, bucket=f"{stem}-logs", access_control_policy=acl)
    path = f"origin-access-identity/cloudfront/{identity('id')}"
    origin = {
        "domain_name": bucket("bucket_domain_name"),
        "origin_id": "default",
        "s3_origin_config": {"origin_access_identity": path},
    }
    arguments = distribution(**_served(stem))
    arguments["default_cache_behavior"]["target_origin_id"] = "default"
    made = config.add("cloudfront_distribution", name, origin=[origin], tags=_OWN_TAGS, **arguments)
    config.output(
        f"{name}-s3-cloudfront",
        cloud_front_origin_access_identity_id=identity("id"),
        s3_canonical_user_id=identity("s3_canonical_user_id"),
        distribution_domain=made("domain_name"),
        origin_access_identity=path,
    )
