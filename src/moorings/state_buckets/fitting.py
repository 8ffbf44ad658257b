"""Fits the default template to a bucket that has a KMS key or a policy of its own."""

import copy
import json
from dataclasses import replace
from typing import Any

from moorings.clients.bucket_settings import BucketSettings
from moorings.state_buckets.templates import Template

_BUCKET, _POLICY = "StateBucket", "StateBucketPolicy"


def fitted_to(default: Template, live: BucketSettings, before: Template) -> Template:
    """Returns the default template with the live KMS key, and without a policy if it has one."""
    # CloudFormation cannot add to a policy that the stack did not make.
    encryption = None
    if live.uses_kms:
        rule = {
            "ServerSideEncryptionByDefault": live.encryption["ApplyServerSideEncryptionByDefault"]
        }
        rule |= {"BucketKeyEnabled": "true"} if live.encryption.get("BucketKeyEnabled") else {}
        if blocked := live.encryption.get("BlockedEncryptionTypes"):
            rule["BlockedEncryptionTypes"] = blocked
        encryption = {"ServerSideEncryptionConfiguration": [rule]}
    return _variant(default, encryption, has_policy=not live.policy or _POLICY in before.resources)


def fitted_like(default: Template, current: Template) -> Template:
    """Returns the default template with the encryption and policy choice of `current`."""
    # It equals `current` if an earlier run made that with `fitted_to`.
    encryption = current.properties(_BUCKET).get("BucketEncryption")
    return _variant(default, encryption, has_policy=_POLICY in current.resources)


def _variant(default: Template, encryption: Any, *, has_policy: bool) -> Template:
    content = copy.deepcopy(default.content)
    if encryption:
        content["Resources"][_BUCKET]["Properties"]["BucketEncryption"] = encryption
    if not has_policy:
        del content["Resources"][_POLICY]
    if content == default.content:
        return default
    return replace(default, text=json.dumps(content, indent=2), content=content)
