"""Stores small objects by key, in a folder or in an S3 bucket."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from moorings.clients.aws import Aws, calling
from moorings.clients.aws_keys import KeySource
from moorings.clients.folder_access import make_private, umask_in
from moorings.problems import Failure
from moorings.support.files import write_atomically


class Store(Protocol):
    """Objects by key. Only a definite "not found" means absent; other errors are a Failure."""

    def keys(self, prefix: str) -> list[str]:
        """Returns all keys below a prefix that ends in a slash."""

    def get(self, key: str) -> bytes | None: ...

    def modified(self, key: str) -> datetime | None:
        """Returns when the object was last written, or None if it is absent."""

    def put(self, key: str, data: bytes) -> None: ...

    def delete(self, key: str) -> None:
        """Deletes the object if it exists."""


def folder_of(url: str) -> Path:
    """Returns the folder of a `file://` URL. As in Pulumi, `file://~` and `file://./x` work."""
    path = unquote(url.removeprefix("file://").partition("?")[0])
    return Path(path).expanduser().absolute()


class FolderStore:
    """A store in a folder. Its files are private, unless the folder is shared with its group."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def keys(self, prefix: str) -> list[str]:
        def unless_absent(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        with self._reporting("list"):
            return sorted(
                Path(folder, name).relative_to(self.root).as_posix()
                for folder, _, names in os.walk(self.root / prefix, onerror=unless_absent)
                for name in names
            )

    def get(self, key: str) -> bytes | None:
        with self._reporting("read"), contextlib.suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def modified(self, key: str) -> datetime | None:
        with self._reporting("read"), contextlib.suppress(FileNotFoundError):
            return datetime.fromtimestamp((self.root / key).stat().st_mtime, UTC)
        return None

    def put(self, key: str, data: bytes) -> None:
        path = self.root / key
        with self._reporting("write"):
            make_private(self.root, path.parent)
            write_atomically(path, data, 0o666 & ~umask_in(self.root))

    def make_private(self, prefix: str) -> None:
        """Creates a private folder that another program is about to write to."""
        with self._reporting("write"):
            make_private(self.root, self.root / prefix)

    def delete(self, key: str) -> None:
        with self._reporting("delete"):
            (self.root / key).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot {verb} {error.filename or self.root}: {error.strerror}"
            raise Failure.of(
                "backend_failed", message, "Check the folder's permissions."
            ) from error


@dataclass(frozen=True)
class BucketUrl:
    """An `s3://bucket/prefix?region=…` URL, with the parameters that Pulumi understands."""

    bucket: str
    prefix: str
    parameters: dict[str, str]

    @classmethod
    def parse(cls, url: str) -> Self:
        parts = urlsplit(url)
        prefix = parts.path.strip("/")
        return cls(parts.netloc, f"{prefix}/" if prefix else "", dict(parse_qsl(parts.query)))

    @property
    def endpoint(self) -> str | None:
        endpoint = self.parameters.get("endpoint")
        if endpoint is None or "://" in endpoint:
            return endpoint
        return f"{'http' if self.parameters.get('disableSSL') == 'true' else 'https'}://{endpoint}"

    def region(self, aws: Aws) -> str:
        return self.parameters.get("region") or aws.ambient_region or "us-east-1"


class BucketStore:
    def __init__(self, aws: Aws, url: BucketUrl, keys: KeySource, owner: str) -> None:
        self._aws = aws
        self._url = url
        self._keys = keys
        self._who = f"{owner} on bucket {url.bucket}"

    def keys(self, prefix: str) -> list[str]:
        with self._calling("s3:ListBucket") as s3, contextlib.suppress(s3.exceptions.NoSuchBucket):
            pages = s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._url.bucket, Prefix=self._url.prefix + prefix
            )
            found = [item["Key"] for page in pages for item in page.get("Contents", [])]
            return [key.removeprefix(self._url.prefix) for key in found]
        return []

    def get(self, key: str) -> bytes | None:
        with self._calling("s3:GetObject") as s3, contextlib.suppress(s3.exceptions.NoSuchKey):
            reply = s3.get_object(Bucket=self._url.bucket, Key=self._url.prefix + key)
            return bytes(reply["Body"].read())
        return None

    def modified(self, key: str) -> datetime | None:
        whole = self._url.prefix + key
        with self._calling("s3:ListBucket") as s3:
            listed = s3.list_objects_v2(Bucket=self._url.bucket, Prefix=whole, MaxKeys=1)
        found = (item for item in listed.get("Contents", []) if item["Key"] == whole)
        return next((item["LastModified"] for item in found), None)

    def put(self, key: str, data: bytes) -> None:
        with self._calling("s3:PutObject") as s3:
            s3.put_object(Bucket=self._url.bucket, Key=self._url.prefix + key, Body=data)

    def delete(self, key: str) -> None:
        with self._calling("s3:DeleteObject") as s3:
            s3.delete_object(Bucket=self._url.bucket, Key=self._url.prefix + key)

    @contextlib.contextmanager
    def _calling(self, action: str) -> Iterator[Any]:
        region, endpoint = self._url.region(self._aws), self._url.endpoint
        with calling(action, self._who), self._aws.acting(self._keys, "s3", region, endpoint) as s3:
            yield s3


def open_store(url: str, aws: Aws) -> Store:
    """Opens the store at a setting's URL. A bucket is reached with the standard AWS chain."""
    if url.startswith("s3://"):
        bucket = BucketUrl.parse(url)
        keys = aws.ambient_keys(bucket.parameters.get("profile"))
        return BucketStore(aws, bucket, keys, "the standard AWS chain")
    if "://" in url and not url.startswith("file://"):
        message = f"`{url}` is neither a folder nor an S3 bucket"
        raise Failure.of("invalid_setting", message, "Use a file:// or s3:// URL.")
    return FolderStore(folder_of(url))
