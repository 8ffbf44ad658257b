"""Fetches the real programs from conda-forge, once, into the user's cache folder."""

import asyncio
import fcntl
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from moorings.problems import Failure
from moorings.support.files import cache_folder


@dataclass(frozen=True)
class Program:
    package: str
    version: str
    executable: str
    """A glob below the package's prefix."""
    is_standalone: bool = True
    """A Go program needs none of its package's dependencies to start."""

    def path(self) -> Path:
        prefix = cache_folder() / "programs" / f"{self.package}-{self.version}"
        complete = prefix / ".complete"
        if not complete.exists():
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with (prefix.parent / f"{self.package}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():
                    self._fetch(prefix)
                    complete.touch()
        return next(prefix.glob(self.executable))

    def _fetch(self, prefix: Path) -> None:
        print(f"Fetching {self.package} {self.version} into {prefix.parent}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(self._install(prefix))
        # py-rattler's errors have no common base class.
        except Exception as error:
            raise Failure.of(
                "sandbox_failed",
                f"cannot fetch {self.package} {self.version} from conda-forge: {error}",
                "Check the network and the free disk space, then run again.",
            ) from error

    async def _install(self, prefix: Path) -> None:
        import rattler

        records = await rattler.solve(
            ["conda-forge"],
            [f"{self.package}=={self.version}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        own = [record for record in records if record.name.normalized == self.package]
        wanted = own if self.is_standalone else records
        downloads = prefix.with_name(f"{prefix.name}.download")
        try:
            await rattler.install(wanted, prefix, downloads, show_progress=sys.stderr.isatty())
        finally:
            shutil.rmtree(downloads, ignore_errors=True)


PULUMI = Program("pulumi-core", "3.125.0", "bin/pulumi")
PULUMI_PYTHON = Program("pulumi-sdk-python", "3.125.0", "bin/pulumi-language-python")
AWS_PROVIDER = Program("terraform-provider-aws", "6.46.0", "plugins/**/terraform-provider-aws_v*")
VAULT = Program("vault", "2.0.1", "bin/vault")
ETCD = Program("etcd", "3.4.16", "bin/etcd")
KUBE_APISERVER = Program("kubernetes-server", "1.34.3", "bin/kube-apiserver")
