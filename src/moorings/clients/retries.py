"""Bounded retries with back-off, for the clients whose library has none."""

from collections.abc import Callable
from typing import TypeVar

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

T = TypeVar("T")


def with_retries(
    call: Callable[[], T], attempts: int, is_transient: Callable[[BaseException], bool]
) -> T:
    return Retrying(
        retry=retry_if_exception(is_transient),
        stop=stop_after_attempt(attempts),
        wait=wait_random_exponential(multiplier=0.5, min=0.1, max=10),
        reraise=True,
    )(call)


def is_transient_status(status: int) -> bool:
    return status == 429 or status >= 500


def is_transient_httpx(error: BaseException) -> bool:
    import httpx

    if isinstance(error, httpx.HTTPStatusError):
        return is_transient_status(error.response.status_code)
    return isinstance(error, httpx.TransportError)
