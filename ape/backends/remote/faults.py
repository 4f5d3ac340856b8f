"""The ways an HTTP attempt can fail, sorted by what to do about them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

_NO_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|_spend_limit_exceeded"
    r"|organization_usage_limit_exceeded|credit balance is too low|reached your .{0,30}usage limits"
)
_BAD_KEY = re.compile(r"API key not valid|API_KEY_INVALID|API key expired|pass a valid API key")
_NEEDS_RESPONSES = re.compile(r"v1/responses|Responses API")
_NO_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|not a valid model|not_found_error.{0,9}model:"
    r"|\bmodel\b.{0,200}(not found|does not exist|deprecated|shut down)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum model length|max_model_len|too long"
    r"|exceeds the maximum number of tokens",
    re.I,
)
_FILTERED = re.compile(
    r"content_filter|content_policy|invalid_prompt|input was flagged|requires moderation"
)


class Cause(Enum):
    UNREACHABLE = auto()
    """No connection was made, so nothing was sent."""
    STALLED = auto()
    BROKEN = auto()
    """A server error, a dropped connection or an unreadable reply."""
    RATE_LIMIT = auto()
    BAD_KEY = auto()
    NO_QUOTA = auto()
    NO_MODEL = auto()
    NO_ROUTE = auto()
    NEEDS_RESPONSES = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    REJECTED = auto()
    """The server found something else wrong with the request."""


class Fault(Exception):
    """A failed attempt. Its text is free of the API key."""

    def __init__(
        self, cause: Cause, text: str, field: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(text)
        self.cause, self.field, self.retry_after = cause, field, retry_after
        self.had_company = False
        """Whether other requests were in flight during the attempt."""

    @property
    def passing(self) -> bool:
        return self.cause in (Cause.UNREACHABLE, Cause.STALLED, Cause.BROKEN, Cause.RATE_LIMIT)

    @property
    def maybe_billed(self) -> bool:
        """Whether the model may have run although no reply arrived."""
        return self.cause in (Cause.STALLED, Cause.BROKEN)


def cause_of(status: int, text: str) -> Cause:
    """Sort an HTTP error by its status and by `text`: its code, type and message."""
    if status == 402 or (status < 500 and _NO_QUOTA.search(text)):
        return Cause.NO_QUOTA
    if status == 429:
        return Cause.RATE_LIMIT
    if status in (408, 409) or (status >= 500 and status != 501):
        return Cause.BROKEN
    if _FILTERED.search(text):
        return Cause.FILTERED
    if status in (401, 403) or _BAD_KEY.search(text):
        return Cause.BAD_KEY
    if _NEEDS_RESPONSES.search(text):
        return Cause.NEEDS_RESPONSES
    if status == 413 or _TOO_LONG.search(text):
        return Cause.TOO_LONG
    if _NO_MODEL.search(text):
        return Cause.NO_MODEL
    return Cause.REJECTED if status in (400, 422) else Cause.NO_ROUTE


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks to be left alone, in any of the three usual forms."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
