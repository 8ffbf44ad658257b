"""`python -m moorings.sandbox.cloudflare SDK_VERSION`, run by the engine."""

import sys

from moorings.sandbox.cloudflare.plugin import Plugin
from moorings.sandbox.plugin_server import serve

if __name__ == "__main__":
    serve(lambda: Plugin(sys.argv[1]))
