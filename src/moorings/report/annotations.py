"""Problems in the forms that GitHub and GitLab show on a merge request's diff."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from moorings.problems import Origin, Problem
from moorings.support.redaction import scrub

_IN_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def github_annotations(problems: Iterable[Problem], prefix: str) -> Iterator[str]:
    """Yields workflow commands. `prefix` leads from the repository's root to the inventory."""
    # GitHub shows only the first ten of each severity.
    for problem in sorted(problems, key=lambda problem: not problem.is_error):
        origin, properties = problem.origin, {}
        if origin:
            properties = {"file": prefix + origin.file, "line": str(origin.line or 1)}
        properties["title"] = problem.code
        listed = ",".join(f"{k}={v.translate(_IN_PROPERTY)}" for k, v in properties.items())
        yield f"::{problem.severity} {listed}::{_text(problem).translate(_IN_TEXT)}"


def gitlab_report(problems: Iterable[Problem], prefix: str) -> list[dict[str, Any]]:
    """Returns a code-quality report. Fingerprints omit the line, so a moved fault is not new."""
    seen: Counter[tuple[str, ...]] = Counter()
    report = []
    for problem in problems:
        origin = problem.origin or Origin("data")
        identity = problem.code, origin.file, origin.field, problem.message
        seen[identity] += 1
        report.append(
            {
                "description": _text(problem),
                "check_name": problem.code,
                "fingerprint": hashlib.sha256(
                    repr((identity, seen[identity])).encode()
                ).hexdigest(),
                "severity": "major" if problem.is_error else "minor",
                "location": {"path": prefix + origin.file, "lines": {"begin": origin.line or 1}},
            }
        )
    return report


def _text(problem: Problem) -> str:
    field = f"{problem.origin.field}: " if problem.origin and problem.origin.field else ""
    return scrub(f"{field}{problem.message}. {problem.remedy}".strip())
