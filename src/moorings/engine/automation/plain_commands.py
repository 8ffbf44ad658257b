"""Which of the Pulumi CLI's commands a list of arguments runs, and whether that one only reads."""

from collections.abc import Sequence

Command = tuple[str, ...]

_HARMLESS: frozenset[Command] = frozenset(
    tuple(words.split())
    for words in (
        *("", "help", "version", "about", "whoami", "preview", "pre"),
        *("stack", "stack ls", "stack list", "stack history", "stack hist", "stack get"),
        *("stack export", "stack output", "stack graph"),
        *("stack tag", "stack tag ls", "stack tag list", "stack tag get"),
        *("state", "state get", "config", "config get", "plugin", "plugin ls", "plugin list"),
    )
)
_GROUPS = {command[:-1] for command in _HARMLESS}
_WITH_PROGRAM = {"preview", "pre", "up", "update", "watch"}
_HELP = ("--help", "-h")

_TAKE_A_VALUE = {
    *("--color", "--cwd", "-C", "--memprofilerate", "--otel-traces", "--profiling", "--tracing"),
    *("--tracing-header", "--verbose", "-v", "--stack", "-s", "--config-file", "--file"),
    *("--message", "-m", "--output", "--page", "--page-size", "--target"),
}
_GLOBAL_SWITCHES = {
    *("--disable-integrity-checking", "--emoji", "-e", "--fully-qualify-stack-names", "-Q"),
    *("--logflow", "--logtostderr", "--non-interactive"),
}
_OWN_SWITCHES: dict[Command, set[str]] = {
    ("stack",): {"--show-ids", "-i", "--show-name", "--show-secrets", "--show-urns", "-u"},
    ("config",): {"--json", "-j", "--open", "--show-secrets"},
}


def is_harmless(arguments: Sequence[str]) -> bool:
    return _command_in(arguments) in _HARMLESS or _only_asks_for_help(arguments)


def runs_the_program(arguments: Sequence[str]) -> bool:
    if _only_asks_for_help(arguments):
        return False
    command = _command_in(arguments)
    return bool(_WITH_PROGRAM & set(arguments if command is None else command[:1])) or any(
        argument.partition("=")[0] == "--run-program" for argument in arguments
    )


def _only_asks_for_help(arguments: Sequence[str]) -> bool:
    """Returns True for `--help`, unless `do` or `plugin run` would hand it to a plugin."""
    *words, last = arguments or [""]
    is_plain = not any(word.startswith("-") for word in words)
    return last in _HELP and is_plain and not {"do", "run"} & set(words)


def _command_in(arguments: Sequence[str]) -> Command | None:
    """Returns the command's words as far as they matter, or None if they are ambiguous."""
    command: Command = ()
    rest = list(arguments)
    while command in _GROUPS:
        index = _next_word(rest, _GLOBAL_SWITCHES | _OWN_SWITCHES.get(command, set()))
        if index is None:
            return None
        if index >= len(rest):
            break
        command = (*command, rest.pop(index))
    return command


def _next_word(arguments: Sequence[str], switches: set[str]) -> int | None:
    """Returns the index at which the CLI finds the next word of the command.

    It takes whatever follows a flag for that flag's value, unless the command so far has such a
    switch. Engines differ in their switches, so a flag that is not known here leaves it open.
    """
    index = 0
    while index < len(arguments) and (flag := arguments[index]).startswith("-"):
        is_whole = "=" in flag or (len(flag) > 2 and not flag.startswith("--"))
        if is_whole or flag in switches or index == len(arguments) - 1:
            index += 1
        elif flag in _TAKE_A_VALUE:
            index += 2
        else:
            return None
    return index
