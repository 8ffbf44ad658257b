"""Compares repo files with stored records, and checks the differences. A pure function."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from moorings.problems import Problem
from moorings.terraform_repos.declared import Repo
from moorings.terraform_repos.records import Record
from moorings.terraform_repos.store import PREFIX


@dataclass(frozen=True)
class Work:
    repo: Repo
    before: Record | None

    @property
    def action(self) -> str:
        if self.repo.record.delete:
            return "delete_repo"
        return "update_repo" if self.before else "create_repo"

    @property
    def differences(self) -> tuple[str, ...]:
        return self.repo.record.differences(self.before) if self.before else ()


@dataclass(frozen=True)
class Comparison:
    work: tuple[Work, ...]
    """Added repos first, then changed ones."""
    refreshed: tuple[Record, ...]
    """Records that differ only in what calls for no run, such as the version of a token."""
    obsolete: tuple[str, ...]
    """Deleted repos whose files have gone too."""
    problems: tuple[Problem, ...]


def compare(repos: Mapping[str, Repo], records: Mapping[str, Record]) -> Comparison:
    pairs = [Work(repo, records.get(name)) for name, repo in sorted(repos.items())]
    known = [pair for pair in pairs if pair.before]
    gone = [record for name, record in sorted(records.items()) if name not in repos]
    return Comparison(
        work=(*(p for p in pairs if not p.before), *(p for p in known if p.differences)),
        refreshed=tuple(
            p.repo.record for p in known if not p.differences and p.repo.record != p.before
        ),
        obsolete=tuple(record.name for record in gone if record.delete),
        problems=(
            *(_abandoned(record) for record in gone if not record.delete),
            *(found for p in pairs if p.before for found in _account_problems(p.repo, p.before)),
        ),
    )


def _abandoned(record: Record) -> Problem:
    return Problem(
        "repo_removed",
        f"no file declares the repo {record.name} any more, and it was never deleted",
        "Restore the file under that name. To destroy its resources, merge `delete: true` first, "
        "and remove the file after that has run. If they are gone already, delete the record "
        f"{PREFIX}{record.name}.",
    )


def _account_problems(repo: Repo, before: Record) -> Iterator[Problem]:
    old, new, origin = before.account, repo.record.account, repo.file.at("account")
    for what, was, now in (
        ("account", old.name, new.name),
        ("account's uid", old.uid, new.uid),
        ("state location", _in_words(old.state_location), _in_words(new.state_location)),
    ):
        if was != now:
            message = f"the {what} of repo {before.name} changes from {was} to {now}"
            remedy = "Its state would be lost. Undo that, or delete the repo and add another."
            yield Problem("account_changed", message, remedy, origin)
            return
    if not any(new.state_location) and old.automation_token.path != new.automation_token.path:
        message = f"repo {before.name} finds its state through a secret that has another path now"
        remedy = f"Check that {new.automation_token.path} names the same bucket and key."
        yield Problem("token_moved", message, remedy, origin, "warning")


def _in_words(location: tuple[str | None, str | None, str | None]) -> str:
    bucket, region, key = location
    return f"s3://{bucket}/{key} in {region}" if any(location) else "what the token's secret says"
