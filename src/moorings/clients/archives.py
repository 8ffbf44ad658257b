"""Fetches the archives of the setting `lambda_archives`, and checks each against its checksum."""

import contextlib
import hashlib
import io
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

from moorings.clients.retries import is_transient_httpx, with_retries
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.settings.model import LambdaArchive
from moorings.support.concurrency import Once
from moorings.support.files import cache_folder, write_atomically
from moorings.support.words import did_you_mean

_MOST_BYTES = 50 * 2**20
"""The largest archive that Lambda takes in a call."""
_CHECK_SOURCE = "Check its `source` in the setting `lambda_archives`."


class Archives:
    """The inventory can only choose among the setting's names. It never gives an address."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._listed = settings.lambda_archives
        self._contents: Once[str, bytes] = Once(self._checked)

    def checksum(self, name: str) -> str:
        """Returns the SHA-256 that the setting gives for an archive, in hexadecimal."""
        if name not in self._listed:
            raise Failure.of(
                "archive_missing",
                f"the setting `lambda_archives` has no archive `{name}`",
                did_you_mean(name, self._listed, 0.85)
                + "Add one under that name, with the `source` and `sha256` of the function's zip "
                "file. See docs/aws/lambda-archives.md.",
            )
        return self._listed[name].sha256

    def content(self, name: str, sha256: str) -> bytes | None:
        """Returns the archive with this checksum, under another name if need be, or None."""
        names = [one for one, listed in self._listed.items() if listed.sha256 == sha256]
        # Its own source comes first, or a checksum that was pasted twice would swap the code.
        return self._contents(name if name in names else names[0]) if names else None

    def _checked(self, name: str) -> bytes:
        archive = self._listed[name]
        if isinstance(archive.source, Path):
            return _verified(name, archive, _read(name, archive.source))
        # By name too, so that a copy vouches only for the archive that it was downloaded for.
        digest = hashlib.sha256(f"{name} {archive.sha256}".encode()).hexdigest()
        cached = cache_folder() / "archives" / f"{digest}.zip"
        with contextlib.suppress(Failure):
            return _verified(name, archive, _read(name, cached))
        content = _verified(name, archive, self._download(name, archive.source))
        # Without a cache, the next run downloads it again.
        with contextlib.suppress(OSError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, content, 0o600)
        return content

    def _download(self, name: str, url: str) -> bytes:
        import httpx

        def get() -> bytes:
            content, timeout = bytearray(), self._settings.timeout
            with httpx.stream("GET", url, follow_redirects=True, timeout=timeout) as response:
                for chunk in response.raise_for_status().iter_bytes():
                    content += chunk
                    if len(content) > _MOST_BYTES:
                        break
            return bytes(content)

        try:
            return with_retries(get, self._settings.attempts, is_transient_httpx)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's own text has the URL, which may be a signed one.
            why = type(error).__name__
            if isinstance(error, httpx.HTTPStatusError):
                why = f"HTTP {error.response.status_code}"
            message = f"cannot download the archive `{name}` from {urlsplit(url).hostname}: {why}"
            raise Failure.of("archive_unreadable", message, _CHECK_SOURCE) from None


def _read(name: str, path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(_MOST_BYTES + 1)
    except OSError as error:
        message = f"cannot read the archive `{name}` from {path}: {error.strerror}"
        raise Failure.of("archive_unreadable", message, _CHECK_SOURCE) from None


def _verified(name: str, archive: LambdaArchive, content: bytes) -> bytes:
    if len(content) > _MOST_BYTES:
        message = f"the archive `{name}` is larger than the 50 MB that Lambda takes"
        raise Failure.of("archive_unreadable", message, _CHECK_SOURCE)
    if not zipfile.is_zipfile(io.BytesIO(content)):
        remedy = f"{_CHECK_SOURCE} It must be the file itself, and not a release's page."
        raise Failure.of("archive_unreadable", f"the archive `{name}` is no zip file", remedy)
    if (found := hashlib.sha256(content).hexdigest()) != archive.sha256:
        raise Failure.of(
            "checksum_mismatch",
            f"the archive `{name}` has the SHA-256 {found}, and the setting says {archive.sha256}",
            "Find out why the file differs. If it is the code that you want, correct `sha256`.",
        )
    return content
