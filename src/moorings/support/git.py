"""The git repository that holds the inventory, if there is one."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from moorings.problems import Failure
from moorings.support.concurrency import attempt


@dataclass(frozen=True)
class Commit:
    sha: str
    author: str
    message: str
    is_modified: bool
    """The inventory differs from what the commit holds."""


@dataclass(frozen=True)
class Landing:
    """A commit on a branch's own line: a merge, a squash or a direct push."""

    sha: str
    parents: tuple[str, ...]
    author: str
    message: str


@dataclass(frozen=True)
class Lineage:
    sha: str
    time: int
    """When it was committed, in Unix seconds."""
    ancestors: tuple[str, ...]
    """The nearest first."""


def lineage(folder: Path, depth: int) -> Lineage | None:
    """Returns HEAD with its time and nearest ancestors, or None outside a repository."""
    try:
        sha, time = _git(folder, "log", "-1", "--format=%H %ct").split()
        parents = parents_of(folder, sha)
        older = _git(folder, "rev-list", "--first-parent", "--skip=1", f"-{depth}", sha).split()
    except Failure:
        return None
    return Lineage(sha, int(time), tuple(dict.fromkeys((*parents, *older))))


def is_ancestor(folder: Path, older: str, newer: str) -> bool:
    """Returns whether `older` is an ancestor. False if the clone lacks the commits to tell."""
    return _succeeds(folder, "merge-base", "--is-ancestor", older, newer)


def have_common_ancestor(folder: Path, one: str, other: str) -> bool:
    return _succeeds(folder, "merge-base", one, other)


def _succeeds(folder: Path, *arguments: str) -> bool:
    return not isinstance(attempt(_git, folder, *arguments), Failure)


def head_commit(folder: Path) -> Commit | None:
    try:
        sha, author, message = _git(folder, "log", "-1", "--format=%H%n%an <%ae>%n%B").split(
            "\n", 2
        )
        changed = _git(folder, "--no-optional-locks", "status", "--porcelain", "data", "resources")
    except Failure:
        return None
    return Commit(sha, author, message.strip(), bool(changed))


def title_of(message: str) -> str:
    """Returns the commit's title, which a forge's merge commit has below its first line."""
    lines = [line for line in message.splitlines() if line.strip()]
    is_merge = len(lines) > 1 and lines[0].startswith(("Merge branch ", "Merge pull request "))
    return lines[is_merge] if lines else ""


def answer(folder: Path, *arguments: str) -> str:
    """Returns what git prints, or nothing if it fails."""
    found = attempt(_git, folder, *arguments)
    return "" if isinstance(found, Failure) else found.strip()


def resolved(folder: Path, ref: str) -> str | None:
    """Returns the commit that `ref` names, or None if the clone has none."""
    return answer(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}") or None


def landings(
    folder: Path, tip: str, most: int, *, after: str | None = None, paths: Iterable[str] = ()
) -> list[Landing]:
    """Returns the commits and merges that made up a branch, the newest first.

    `tip` and `after` are commit ids. With `paths`, only those count that changed one of them.
    """
    asked = "\n".join((tip, *([f"^{after}"] if after else []), "--", *sorted(paths)))
    options = ("--first-parent", "--stdin", "-z", f"-{most}", "--format=%H%n%P%n%an <%ae>%n%B")
    rows = _git(folder, "--literal-pathspecs", "log", *options, stdin=f"{asked}\n").split("\0")
    parts = (row.split("\n", 3) for row in rows if row)
    return [Landing(sha, (*ps.split(),), author, text.strip()) for sha, ps, author, text in parts]


def writers_of(folder: Path, landing: Landing) -> list[str]:
    """Returns the authors and co-authors of a commit, or of the commits that a merge brought."""
    first, *merged = landing.parents or ("",)
    commits = ("--no-merges", *merged, f"^{first}") if merged else ("-1", landing.sha)
    names = "--format=%an <%ae>%n%(trailers:key=Co-authored-by,valueonly,unfold)"
    return [*dict.fromkeys(filter(None, _git(folder, "log", names, *commits).splitlines()))]


def merge_branch(folder: Path, branch: str, *, fetch: bool) -> str:
    """Merges origin's branch into the checkout, and returns that branch's commit."""
    ref = f"refs/remotes/origin/{branch}"
    if fetch:
        _git(folder, "fetch", "--quiet", "origin", f"+refs/heads/{branch}:{ref}")
    if not ((target := resolved(folder, ref)) and have_common_ancestor(folder, target, "HEAD")):
        remedy = "Clone the whole history: `GIT_DEPTH: 0` on GitLab, `fetch-depth: 0` on GitHub."
        raise Failure.of("git_failed", f"the clone lacks the history of {branch}", remedy)
    who = ("-c", "user.name=Moorings", "-c", "user.email=moorings@example.invalid")
    merged = attempt(_git, folder, *who, "merge", "--no-edit", "--no-verify", target)
    if isinstance(merged, Failure):
        files = _git(folder, "diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        if not files:
            raise merged
        _git(folder, "merge", "--abort")
        message = f"this branch conflicts with {branch} in {', '.join(files)}"
        raise Failure.of("merge_conflict", message, f"Merge {branch} into it, or rebase it.")
    return target


def parents_of(folder: Path, sha: str) -> list[str]:
    """Returns a commit's parents, which a shallow clone hides from all other commands."""
    headers = _git(folder, "cat-file", "commit", sha).partition("\n\n")[0].splitlines()
    return [line.removeprefix("parent ") for line in headers if line.startswith("parent ")]


def path_in_repository(folder: Path, *, fallback_root: Path) -> str:
    """Returns the folder's path from the repository's root, or without git from the fallback."""
    try:
        return _prefix(folder)
    except Failure:
        return f"{Path(os.path.relpath(folder, fallback_root)).as_posix()}/".removeprefix("./")


def check_out(folder: Path, ref: str, scratch: Path) -> Path:
    """Writes `folder` as it was at `ref` below `scratch`, without touching the repository."""
    prefix = _prefix(folder)
    if not (sha := resolved(folder, ref)):
        remedy = "Check --base. In a shallow clone, fetch that commit first."
        raise Failure.of("usage", f"git knows no commit `{ref}`", remedy)
    # An index of our own: `git archive` would leave out the files marked export-ignore.
    index, tree = scratch / "index", scratch / "tree"
    _git(folder, "read-tree", sha, index=index)
    _git(folder, "checkout-index", "--all", f"--prefix={tree}/", index=index)
    return tree / prefix


def differs(folder: Path, ref: str, files: Iterable[Path]) -> bool:
    """Returns whether one of these files has changed since `ref`. Untracked ones do not count."""
    top = Path(_git(folder, "rev-parse", "--show-toplevel").rstrip("\n"))
    inside = [str(path) for path in map(Path.resolve, files) if path.is_relative_to(top)]
    return bool(
        inside and _git(folder, "diff", "--name-only", "--end-of-options", ref, "--", *inside)
    )


def _prefix(folder: Path) -> str:
    return _git(folder, "rev-parse", "--show-prefix").rstrip("\n")


def _git(folder: Path, *arguments: str, index: Path | None = None, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), "-c", "log.showSignature=false", *arguments],
            env=os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Failure.of("git_failed", f"cannot run git: {error.strerror}", "Install it.") from None
    if done.returncode:
        reason = " ".join(done.stderr.split()).removeprefix("fatal: ")
        message = f"git failed in {folder.absolute()}: {reason}"
        raise Failure.of("git_failed", message, "The inventory must be in a git checkout.")
    return done.stdout
