"""The programs that the tests need, and that `scripts/test` cannot install by itself."""

import shutil

_COMMANDS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "graphviz": ("dot",),
    "promtool": ("promtool",),
}


def path_of(package):
    if found := _find(package):
        return found
    raise FileNotFoundError(_advice(package))


def missing():
    return [_advice(package) for package in _COMMANDS if not _find(package)]


def _find(package):
    return next(filter(None, map(shutil.which, _COMMANDS[package])), None)


def _advice(package):
    if package == "promtool":
        return (
            "The tests of the alert rules fail without promtool on PATH. "
            "Install the package promtool; on Debian 12, `sudo apt-get install prometheus`."
        )
    return (
        f"The tests of `moorings graph` fail without {' or '.join(_COMMANDS[package])} on PATH. "
        f"Install the package {package}; on Debian, `sudo apt-get install {package}`."
    )
