"""A team at work: branches, merges, and the example pipelines' commands in fresh clones."""

import json
import re
import shlex
from pathlib import Path

from tests.support import hosting
from tests.support.git import Repository

EXAMPLES = Path(__file__).parents[2] / "examples"


def pipeline_command(forge, option):
    """The one command with that option in the forge's example."""
    folder = EXAMPLES / type(forge).__name__.lower()
    texts = "\n".join(path.read_text() for path in folder.glob("*.yml"))
    [line] = {line for line in re.findall(r"(?:- |run: )moorings (.*)", texts) if option in line}
    return shlex.split(line, comments=True)


class Team:
    def __init__(self, rig, forge):
        self.rig, self.forge = rig, forge
        self.repository = Repository(rig.save().sandbox.inventory)
        self.git = self.repository.git
        self.repository.commit("Start")
        self.is_gitlab = isinstance(forge, hosting.GitLab)

    def edit(self, path, old, new):
        file = self.rig.file(path)
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def commit(self, title, author):
        self.git("add", "--all")
        self.git("commit", f"--author={author} <{author}@example.invalid>", "-m", title)
        return self.git("rev-parse", "HEAD")

    def propose(self, title, change, author="writer", *, to=None):
        """Commits what `change` does to the files, on a new request's branch or on that of `to`."""
        request = to or self.forge.request(title, author)
        self.git("checkout", *(() if to else ("-b",)), f"request-{request.number}")
        change()
        request.head = self.commit(title, author)
        self.git("checkout", "main")
        return request

    def preview(self, request, expect=0):
        """Runs the request's job, and returns its comment."""
        clone = self._clone(request.head)
        if self.is_gitlab:
            self.git("-C", str(clone), "update-ref", "-d", "refs/remotes/origin/main")
        command = pipeline_command(self.forge, "--as-merged")
        result = self._job(clone, command, self.forge.job_env(request.head, request), expect)
        out = self._expanded(command[command.index("--out") + 1], clone)
        plan = (clone / out).read_bytes() if result.code == 0 else None
        self.forge.keep(request, plan, has_succeeded=result.code == 0)
        [comment] = self.forge.said_on(request)
        return comment

    def merge(self, request, approver="approver"):
        """Merges with a commit on GitLab, and squashes on GitHub."""
        self.forge.review(request, approver)
        branch = f"request-{request.number}"
        if self.is_gitlab:
            trailer = f"See merge request sre/inventory!{request.number}"
            message = f"Merge branch '{branch}' into 'main'\n\n{request.title}\n\n{trailer}"
            self.git("-c", "user.name=merger", "merge", "--no-ff", "-m", message, branch)
        else:
            self.git("merge", "--squash", branch)
            self.commit(f"{request.title} (#{request.number})", request.author)
        self.forge.merged(request, self.git("rev-parse", "HEAD"))
        return request.commits[-1]

    def apply(self, commit, expect=0, before=None):
        env = self.forge.job_env(commit, before=before or self.git("rev-parse", f"{commit}^"))
        command = [*pipeline_command(self.forge, "--reviewed"), "--format=json"]
        return self._job(self._clone(commit), command, env, expect)

    def accept(self, commit, code, expect=0):
        command = [*pipeline_command(self.forge, "--accept"), "--format=json"]
        command[command.index("--accept") + 1] = code
        return self._job(self._clone(commit), command, self.forge.job_env(commit), expect)

    def _clone(self, commit):
        clone = self.rig.tmp.parent / f"job-{len(self.rig.transcript)}"
        self.git("clone", "--quiet", self.repository.folder.as_uri(), str(clone))
        self.git("-C", str(clone), "checkout", "--quiet", "--detach", commit)
        return clone

    def _expanded(self, word, clone):
        return word.replace("$RUNNER_TEMP", str(clone / ".git"))

    def _job(self, clone, command, env, expect):
        if event := env.pop("EVENT", None):
            (clone / ".git/event").write_text(json.dumps(event))
            env["GITHUB_EVENT_PATH"] = str(clone / ".git/event")
        env["MOORINGS_INVENTORY"] = str(clone)
        words = (self._expanded(word, clone) for word in command)
        return self.rig.run(*words, env=env, cwd=clone, expect=expect)
