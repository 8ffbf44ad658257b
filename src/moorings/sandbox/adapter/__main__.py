"""`python -m moorings.sandbox.adapter PROVIDER SDK_VERSION SOCKET_FOLDER`, run by the engine."""

import sys
from pathlib import Path

from moorings.sandbox.adapter.plugin import Plugin
from moorings.sandbox.adapter.shapes import Shapes
from moorings.sandbox.adapter.terraform import Terraform
from moorings.sandbox.plugin_server import serve


def start(provider: str, sdk_version: str, sockets: str) -> Plugin:
    terraform = Terraform(provider, sockets)
    return Plugin(terraform, Shapes(terraform, f"{Path(provider).name}-{sdk_version}"), sdk_version)


if __name__ == "__main__":
    serve(lambda: start(*sys.argv[1:4]))
