"""One server and its key: a single HTTP attempt through the openai client."""

import json
import os
import ssl
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ape.backends.openai.faults import Cause, Fault, cause_of, retry_after
from ape.backends.openai.options import OpenAIOptions
from ape.backends.openai.wire import Completion
from ape.core.errors import InputError

if TYPE_CHECKING:
    import openai

_OPENAI_URL = "https://api.openai.com/v1"
_CONNECT_SECONDS = 10.0
_MESSAGE_CHARACTERS = 400


class Endpoint:
    def __init__(self, options: OpenAIOptions) -> None:
        self._options = options
        self.url = (options.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).rstrip(
            "/"
        )
        self.is_openai = f".{_host(self.url)}".endswith(".api.openai.com")
        self._key = (options.api_key or os.environ.get(options.api_key_env, "")).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The API key holds a character that no key has. Copy it again.")
        self._idle: list[openai.OpenAI] = []
        self._tls: ssl.SSLContext | None = None
        self._lock = threading.Lock()

    def pinned_options(self) -> OpenAIOptions:
        """The options with the server and key filled in from the environment."""
        return self._options.model_copy(update={"base_url": self.url, "api_key": self._key})

    def require_key(self) -> None:
        """Checked before the first call only: a dry or fully cached run needs no key."""
        if self.is_openai and not self._key:
            raise InputError(
                f"{self._options.api_key_env} is not set. Set it to your OpenAI key, or set "
                "OPENAI_BASE_URL to use a server of your own."
            )

    def post(self, route: str, body: Mapping[str, Any], timeout: float) -> Completion:
        """Send `body` once. Raises `Fault`."""
        import httpx2
        import openai

        limits = httpx2.Timeout(timeout, connect=_CONNECT_SECONDS)
        try:
            with self._client() as client:
                response = client.post(
                    route, body=body, cast_to=httpx2.Response, options={"timeout": limits}
                )
        except UnicodeEncodeError:
            raise Fault(Cause.REJECTED, "the prompt is not valid Unicode") from None
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APIConnectionError as error:
            reason = self._clean(str(error.__cause__ or error))
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise Fault(Cause.UNREACHABLE, f"no connection: {reason}") from None
            if isinstance(error, openai.APITimeoutError):
                raise Fault(Cause.STALLED, f"no reply within {timeout:g} s") from None
            raise Fault(Cause.BROKEN, f"the connection broke: {reason}") from None
        try:
            completion = Completion.model_validate(json.loads(response.text))
        except ValueError:
            raise Fault(Cause.BROKEN, f"unreadable reply: {self._clean(response.text)}") from None
        choice = completion.choices[0]
        empty = choice.message is None and choice.text is None
        if choice.finish_reason in ("error", "abort") or (
            empty and choice.finish_reason != "content_filter"
        ):
            raise Fault(Cause.BROKEN, "the server broke off its reply")
        return completion

    @contextmanager
    def _client(self) -> Iterator["openai.OpenAI"]:
        """Lend a client with one connection. A shared pool scans all of its own on every call."""
        import httpx2
        import openai

        with self._lock:
            if self._idle:
                client = self._idle.pop()
            else:
                self._tls = self._tls or httpx2.create_ssl_context()
                # A followed redirect or a retry by the client would be a call the ledger missed.
                http = openai.DefaultHttpxClient(verify=self._tls, follow_redirects=False)
                weakref.finalize(self, http.close)
                client = openai.OpenAI(
                    api_key=self._key or "none", base_url=self.url, max_retries=0, http_client=http
                )
        try:
            yield client
        finally:
            self._idle.append(client)

    def _refusal(self, error: "openai.APIStatusError") -> Fault:
        body = error.body
        message = str(body.get("message") or body if isinstance(body, dict) else body or "")
        return Fault(
            cause_of(error.status_code, f"{error.code} {error.type} {message[:2000]}"),
            f"HTTP {error.status_code}: {self._clean(message)}",
            error.param,
            retry_after(error.response.headers),
        )

    def _clean(self, text: str) -> str:
        """One short line without the key, which some servers quote back."""
        if len(self._key) > 5:  # Anything shorter is a placeholder that could be part of a word.
            text = text.replace(self._key, "[key]")
        return " ".join(text.split())[:_MESSAGE_CHARACTERS]


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        well_formed = url.isprintable() and " " not in url and parts.port != 0
        if parts.scheme in ("http", "https") and parts.hostname and plain and well_formed:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(  # It does not quote the URL, which may hold a secret.
        "The base URL must look like http://localhost:8000/v1, with no password or query. "
        "Check OPENAI_BASE_URL or model_options.base_url, and put a key in OPENAI_API_KEY."
    )
