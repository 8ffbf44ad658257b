"""Stand-ins for what GitLab and GitHub keep of merged requests: reviews, jobs and artifacts."""

import io
import itertools
import re
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from werkzeug import Response

from tests.support import forges
from tests.support.forges import reply

PROJECT, FORK = 7, 99


@dataclass
class Job:
    """A preview. `pipeline` is its pipeline on GitLab, and its workflow run on GitHub."""

    id: int
    pipeline: int
    head: str
    started: str
    ended: str
    plan: bytes | None
    has_succeeded: bool = True
    name: str = "preview"
    project: int = PROJECT
    ref: str = "head"
    event: str = "pull_request_target"
    is_expired: bool = False


@dataclass
class Request:
    number: int
    title: str
    author: str
    head: str = ""
    target: str = "main"
    commits: list = field(default_factory=list)
    """Those that its merge has brought to the target."""
    merger: str | None = None
    merged_at: str | None = None
    reviews: list = field(default_factory=list)
    """Each is a user, a verdict and a time."""
    jobs: list = field(default_factory=list)


class Host:
    """What both forges share. It comes before the forge's own class."""

    def __init__(self):
        super().__init__()
        self.open = {}
        self.newest_commit = "0" * 40
        self.throttled_reads = 0
        self._ticks, self._numbers = itertools.count(), itertools.count(1)
        self._writing_on = None

    def now(self):
        moment = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self._ticks))
        return f"{moment:%Y-%m-%dT%H:%M:%SZ}"

    def request(self, title, author="writer", **fields):
        number = next(self._numbers)
        self.open[number] = Request(number, title, author, **fields)
        return self.open[number]

    def keep(self, request, plan, **fields):
        """Notes a preview that has just run."""
        number = next(self._ids)
        facts = {"id": number, "pipeline": number, "head": request.head, "plan": plan}
        request.jobs.append(Job(**facts | {"started": self.now(), "ended": self.now()} | fields))
        return request.jobs[-1]

    def review(self, request, user, verdict="APPROVED"):
        request.reviews.append((user, verdict, self.now()))

    def merged(self, request, *commits, by="merger"):
        request.commits, request.merger, request.merged_at = [*commits], by, self.now()
        self.newest_commit = commits[-1]

    def said_on(self, request):
        return [c["body"].partition("\n")[2] for c in self.ours() if c["on"] == request.number]

    def add(self, author, body):
        comment = super().add(author, body)
        comment["on"] = self._writing_on
        return comment

    def answer(self, request):
        if self.is_signed_in(request):
            if request.method == "GET" and self.throttled_reads:
                self.throttled_reads -= 1
                return self.throttle()
            for pattern, route in self.routes().items():
                if found := re.fullmatch(self.root + pattern, request.path):
                    return route(request, *found.groups())
        return super().answer(request)

    def _thread(self, request, number, comment=None):
        if request.method == "GET":
            return self.page(request, [c for c in self.comments if c["on"] == int(number)])
        self._writing_on = int(number)
        return self.write(request, comment)

    def _paged(self, request, rows, key=None):
        number = request.args.get("page", 1, type=int)
        size = min(request.args.get("per_page", self.page_size, type=int), 100)
        shown, headers = rows[(number - 1) * size :][:size], {}
        if number * size < len(rows):
            query = urlencode({**request.args, "page": number + 1})
            headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return reply({"total_count": len(rows), key: shown} if key else shown, **headers)

    def _with(self, sha):
        return [one for one in self.open.values() if sha in (one.head, *one.commits)][::-1]

    def _jobs(self):
        return [job for one in self.open.values() for job in one.jobs]


class GitLab(Host, forges.GitLab):
    root = f"/api/v4/projects/{PROJECT}/"
    answers_while_merging = False
    """The push comes first, and the request counts as merged a moment later."""
    page_url = "https://gitlab.example.com/sre/inventory"

    def url_of(self, request):
        return f"{self.page_url}/-/merge_requests/{request.number}"

    def is_signed_in(self, request):
        return request.headers.get("PRIVATE-TOKEN") == self.token

    def job_env(self, sha, request=None, before=""):
        env = {
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_SERVER_URL": "https://gitlab.example.com",
            "CI_PROJECT_ID": str(PROJECT),
            "CI_PROJECT_URL": self.page_url,
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_SHA": sha,
            "CI_JOB_URL": f"{self.page_url}/-/jobs/1",
            "GITLAB_USER_LOGIN": "runner",
            "GITLAB_TOKEN": self.token,
        }
        if request is None:
            return env | {"CI_COMMIT_BRANCH": "main", "CI_COMMIT_BEFORE_SHA": before or "0" * 40}
        return env | {
            "CI_MERGE_REQUEST_IID": str(request.number),
            "CI_MERGE_REQUEST_PROJECT_ID": str(PROJECT),
            "CI_MERGE_REQUEST_PROJECT_URL": self.page_url,
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": request.target,
        }

    def routes(self):
        return {
            r"merge_requests/(\d+)/notes(?:/(\d+))?": self._thread,
            r"repository/commits/(\w+)/merge_requests": self._requests,
            r"repository/branches/main": lambda _: reply({"commit": {"id": self.newest_commit}}),
            r"merge_requests/(\d+)/approvals": self._approvals,
            r"merge_requests/(\d+)/pipelines": self._pipelines,
            r"pipelines/(\d+)/jobs": self._pipeline_jobs,
            r"jobs/(\d+)/artifacts/plan\.json": self._artifact,
        }

    def _requests(self, request, sha):
        is_merging, self.answers_while_merging = self.answers_while_merging, False
        rows = [
            {
                "iid": one.number,
                "title": one.title,
                "state": "locked" if is_merging else "merged" if one.merged_at else "opened",
                "target_branch": one.target,
                "sha": one.head,
                "author": self._user(one.author),
                "merge_user": one.merger and self._user(one.merger),
                "merged_at": one.merged_at and one.merged_at.replace("Z", ".000Z"),
                "web_url": self.url_of(one),
            }
            for one in self._with(sha)
        ]
        return self._paged(request, rows)

    def _approvals(self, request, number):
        """An approval can be taken back, and none can be given after the merge."""
        one = self.open[int(number)]
        last = {user: verdict for user, verdict, at in one.reviews if at <= one.merged_at}
        users = [self._user(user) for user, verdict in last.items() if verdict == "APPROVED"]
        return reply({"approved_by": [{"user": user} for user in users]})

    def _pipelines(self, request, number):
        rows = {
            job.pipeline: {
                "id": job.pipeline,
                "project_id": job.project,
                "sha": job.head,
                "ref": f"refs/merge-requests/{number}/{job.ref}",
            }
            for job in self.open[int(number)].jobs
        }
        return self._paged(request, [*rows.values()][::-1])

    def _pipeline_jobs(self, request, pipeline):
        jobs = [j for j in self._jobs() if (j.pipeline, j.project) == (int(pipeline), PROJECT)]
        if request.args.get("include_retried", "").lower() != "true":
            jobs = [*{job.name: job for job in jobs}.values()]
        rows = [
            {
                "id": job.id,
                "name": job.name,
                "status": "success" if job.has_succeeded else "failed",
                "created_at": job.started,
                "finished_at": job.ended,
            }
            for job in reversed(jobs)
        ]
        return self._paged(request, rows)

    def _artifact(self, request, number):
        [job] = [job for job in self._jobs() if job.id == int(number)]
        is_there = job.plan and not job.is_expired
        return Response(job.plan) if is_there else reply({"message": "404 Not found"}, 404)


class GitHub(Host, forges.GitHub):
    root = "/repos/sre/inventory/"

    def url_of(self, request):
        return f"https://github.com/sre/inventory/pull/{request.number}"

    def is_signed_in(self, request):
        return request.headers.get("Authorization", "").split()[-1:] == [self.token]

    def job_env(self, sha, request=None, before=""):
        """`EVENT` is what belongs into the file that GITHUB_EVENT_PATH names."""
        env = {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "sre/inventory",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REF_NAME": "main",
            "GITHUB_SHA": sha,
            "GITHUB_RUN_ID": "1",
            "GITHUB_ACTOR": "runner",
            "GITHUB_TOKEN": self.token,
        }
        if request is None:
            return env | {"EVENT": {"before": before or "0" * 40}}
        event = {"pull_request": {"number": request.number, "head": {"sha": request.head}}}
        return env | {"GITHUB_BASE_REF": request.target, "EVENT": event}

    def answer(self, request):
        if found := re.fullmatch(r"/blobs/(\d+)", request.path):
            return self._blob(request, found[1])
        return super().answer(request)

    def routes(self):
        return {
            r"issues/(\d+)/comments": self._thread,
            r"commits/(\w+)/pulls": self._pulls,
            r"branches/main": lambda _: reply({"commit": {"sha": self.newest_commit}}),
            r"pulls/(\d+)": self._pull,
            r"pulls/(\d+)/reviews": self._reviews,
            r"actions/artifacts": self._artifacts,
            r"actions/artifacts/(\d+)/zip": self._download,
            r"actions/runs/(\d+)": self._run,
        }

    def _listed(self, one):
        return {
            "number": one.number,
            "url": f"{self.url}{self.root}pulls/{one.number}",
            "html_url": self.url_of(one),
            "title": one.title,
            "user": {"login": one.author},
            "merged_at": one.merged_at,
            "head": {"sha": one.head},
            "base": {"ref": one.target},
        }

    def _pulls(self, request, sha):
        return self._paged(request, [*map(self._listed, self._with(sha))])

    def _pull(self, request, number):
        one = self.open[int(number)]
        return reply(self._listed(one) | {"merged_by": one.merger and {"login": one.merger}})

    def _reviews(self, request, number):
        rows = [
            {"id": n, "user": {"login": user}, "state": verdict, "submitted_at": at}
            for n, (user, verdict, at) in enumerate(self.open[int(number)].reviews)
        ]
        return self._paged(request, rows)

    def _artifacts(self, request):
        rows = [
            {
                "id": job.id,
                "name": f"plan-{job.head}",
                "expired": job.is_expired,
                "created_at": job.ended,
                "archive_download_url": f"{self.url}{self.root}actions/artifacts/{job.id}/zip",
                "workflow_run": {"id": job.id, "head_sha": job.head},
            }
            for job in reversed(self._jobs())
            if job.plan and request.args.get("name") in (None, f"plan-{job.head}")
        ]
        return self._paged(request, rows, "artifacts")

    def _run(self, request, number):
        [job] = [job for job in self._jobs() if job.id == int(number)]
        conclusion = "success" if job.has_succeeded else "failure"
        path = f".github/workflows/{job.name}.yml"
        return reply({"id": job.id, "event": job.event, "path": path, "conclusion": conclusion})

    def _download(self, request, number):
        return Response(status=302, headers={"Location": f"{self.url}/blobs/{number}?sig=signed"})

    def _blob(self, request, number):
        """The storage behind a signed address refuses a second credential."""
        if "Authorization" in request.headers:
            return Response("InvalidAuthenticationInfo", 403)
        [job], archive = [job for job in self._jobs() if job.id == int(number)], io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("plan.json", job.plan)
        return Response(archive.getvalue())
