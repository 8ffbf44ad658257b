"""Gives the engine its plugins: our AWS adapter and Cloudflare stand-in, or the official ones."""

import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from moorings.problems import Failure
from moorings.sandbox import programs
from moorings.support.files import cache_folder

CHOICE = "MOORINGS_SANDBOX_PLUGINS"
OWN_CLI = "MOORINGS_SANDBOX_PULUMI"


def install_plugins(
    bin_folder: Path, pulumi_home: Path, sockets: Path, python: str = sys.executable
) -> None:
    _use_own_cli(bin_folder)
    choice = os.environ.get(CHOICE) or "adapter"
    if choice == "official":
        (pulumi_home / "plugins").symlink_to(_official_plugins(bin_folder))
    elif choice == "adapter":
        provider = str(programs.AWS_PROVIDER.path())
        write_launcher(
            bin_folder / "pulumi-resource-aws",
            python,
            *("-m", "moorings.sandbox.adapter", provider, version("pulumi-aws"), str(sockets)),
        )
        arguments = ("-m", "moorings.sandbox.cloudflare", version("pulumi-cloudflare"))
        write_launcher(bin_folder / "pulumi-resource-cloudflare", python, *arguments)
    else:
        message = f"{CHOICE} is `{choice}`"
        raise Failure.of("invalid_setting", message, "Set it to `adapter` or `official`.")


def write_launcher(path: Path, python: str, *arguments: str) -> None:
    command = shlex.join([python, "-P", *arguments])
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)


def _use_own_cli(bin_folder: Path) -> None:
    """`bin_folder` comes before the pinned programs on PATH."""
    if not (named := os.environ.get(OWN_CLI)):
        return
    cli = Path(named).resolve()
    if not cli.is_file():
        message = f"{OWN_CLI} names {named}, which is no file"
        raise Failure.of("invalid_setting", message, "Give the path of a pulumi executable.")
    (bin_folder / "pulumi").symlink_to(cli)
    for helper in cli.parent.glob("pulumi-language-python*"):
        (bin_folder / helper.name).symlink_to(helper)


def _official_plugins(bin_folder: Path) -> Path:
    """Downloaded before the sandbox closes the network."""
    home = cache_folder() / "pulumi"
    cli = bin_folder / "pulumi" if os.environ.get(OWN_CLI) else programs.PULUMI.path()
    env = {**os.environ, "PULUMI_HOME": str(home), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    for package in ("aws", "cloudflare"):
        command = [str(cli), "plugin", "install", "resource", package, version(f"pulumi-{package}")]
        if subprocess.run(command, env=env, stdout=sys.stderr, check=False).returncode:
            message = f"cannot download the official plugin `{package}`"
            remedy = f"Check the network, or unset {CHOICE} to use the sandbox's own plugins."
            raise Failure.of("sandbox_failed", message, remedy)
    return home / "plugins"
