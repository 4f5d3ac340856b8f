"""What an exception in a user's program means, and how it is told."""

import re
import traceback
from collections.abc import Iterator
from pathlib import Path

from ape.core.secrets import masked, secrets_in_environment
from ape.core.text import clip

_OF_A_SERVICE = re.compile(
    r"Connect|Time[oO]ut|RateLimit|Throttl|Unavailable|Overloaded|ResourceExhausted|Transport"
    r"|URLError|Authentication|InternalServer"
)


def is_outage(error: BaseException) -> bool:
    """Whether a service that the program uses failed. No prompt is to blame for that."""
    for link in _chain(error):
        status = getattr(link, "status_code", None) or getattr(link, "status", None)
        status = status or getattr(getattr(link, "response", None), "status_code", None)
        if isinstance(status := status or getattr(link, "code", None), int) and status >= 400:
            return status in (401, 402, 403, 408, 429) or status >= 500
        if any(_OF_A_SERVICE.search(kind.__name__) for kind in type(link).__mro__):
            return True
    return False


def describe_error(error: BaseException) -> str:
    """For feedback and reports."""
    return clip(_without_secrets(f"{type(error).__name__}: {error}"), 400)


def users_traceback(error: BaseException) -> str:
    """Without APE's own frames."""
    told = traceback.TracebackException.from_exception(error)
    ours = Path(__file__).parent
    told.stack[:] = [frame for frame in told.stack if Path(frame.filename).parent != ours]
    return _without_secrets("".join(told.format())).rstrip()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
            error = inner or error.__cause__ or error.__context__


def _without_secrets(text: str) -> str:
    """A client's error may quote the key that it took from the environment."""
    return masked(text, secrets_in_environment())
