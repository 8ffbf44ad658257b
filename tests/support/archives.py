"""Zip files for the setting `lambda_archives`."""

import hashlib
import io
import zipfile


def zipped(text):
    """The same bytes for the same text."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("index.js"), f"// {text}\n")
    return buffer.getvalue()


def listed(folder, *names, text="one"):
    """Writes one archive, and returns the setting that has it under each name."""
    content = zipped(text)
    (file := folder / f"{text}.zip").write_bytes(content)
    one = {"source": str(file), "sha256": hashlib.sha256(content).hexdigest()}
    return dict.fromkeys(names, one)
