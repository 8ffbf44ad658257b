"""`python -m moorings.sandbox.adapter PROVIDER SDK_VERSION SOCKET_FOLDER`, run by the engine."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from pulumi.runtime.proto import provider_pb2_grpc

from moorings.sandbox.adapter.plugin import Plugin
from moorings.sandbox.adapter.shapes import Shapes
from moorings.sandbox.adapter.terraform import GRPC_OPTIONS, Terraform


def main(provider: str, sdk_version: str, sockets: str) -> None:
    engine = os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    terraform = Terraform(provider, sockets)
    shapes = Shapes(terraform, f"{Path(provider).name}-{sdk_version}")
    server = grpc.server(ThreadPoolExecutor(64), options=GRPC_OPTIONS)
    plugin = Plugin(terraform, shapes, sdk_version)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(plugin, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    while os.getppid() == engine:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:4])
