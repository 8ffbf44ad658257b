"""Makes moto's S3 refuse a HEAD of a bucket that is not the expected owner's, as AWS does."""

from typing import Any

from moto.s3.models import s3_backends
from moto.s3.responses import S3Response

_moto_head = S3Response.head_bucket


def check_bucket_owners() -> None:
    S3Response.head_bucket = _head  # type: ignore[method-assign, assignment]


def _head(response: Any) -> Any:
    expected = response.headers.get("x-amz-expected-bucket-owner")
    _, owner = s3_backends.bucket_accounts.get(response.bucket_name, (None, expected))
    return (403, {}, "") if expected not in (None, owner) else _moto_head(response)
