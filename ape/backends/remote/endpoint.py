"""One server: a single HTTP attempt through its provider's own client."""

import json
import os
import ssl
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ape.backends.remote.access import Access
from ape.backends.remote.faults import Cause, Fault, cause_of, retry_after
from ape.backends.remote.payloads import Payload
from ape.backends.remote.routes import ROUTES
from ape.backends.remote.wire import Completion
from ape.core.secrets import masked

_CONNECT_SECONDS = 10.0
_MESSAGE_CHARACTERS = 400


class Endpoint:
    def __init__(self, kind: str, access: Access, headers: Mapping[str, str]) -> None:
        self.access, self.url, self._headers = access, access.url, headers
        # The two clients come from one generator, and are used alike.
        self._library = "anthropic" if kind == "anthropic" else "openai"
        self._is_librarys_own = access.is_home and kind == self._library
        self._idle: list[Any] = []
        self._tls: ssl.SSLContext | None = None
        self._lock = threading.Lock()

    def post(self, payload: Payload, timeout: float) -> Completion:
        """Send it once. Raises `Fault`."""
        import httpx2

        sdk, route = import_module(self._library), ROUTES[payload.route]
        limits = httpx2.Timeout(timeout, connect=_CONNECT_SECONDS)
        options = {"timeout": limits, "headers": self._headers_for(sdk)}
        try:
            with self._client(sdk) as client:
                body = route.write(payload.body)
                response = client.post(
                    route.path, body=body, cast_to=httpx2.Response, options=options
                )
        except UnicodeEncodeError:
            raise Fault(Cause.REJECTED, "the prompt is not valid Unicode") from None
        except sdk.APIStatusError as error:
            raise self._refusal(error) from None
        except sdk.APIConnectionError as error:
            reason = self._clean(str(error.__cause__ or error))
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise Fault(Cause.UNREACHABLE, f"no connection: {reason}") from None
            if isinstance(error, sdk.APITimeoutError):
                raise Fault(Cause.STALLED, f"no reply within {timeout:.3g} s") from None
            raise Fault(Cause.BROKEN, f"the connection broke: {reason}") from None
        try:
            completion = Completion.model_validate(route.read(json.loads(response.text)))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Fault(Cause.BROKEN, f"unreadable reply: {self._clean(response.text)}") from None
        choice = completion.choices[0]
        empty = choice.message is None and choice.text is None
        if choice.finish_reason in ("error", "abort") or (
            empty and choice.finish_reason not in ("content_filter", "length")
        ):
            raise Fault(Cause.BROKEN, "the server broke off its reply")
        return completion

    def _headers_for(self, sdk: Any) -> dict[str, Any]:
        """A client adds the environment's organisation and headers, whatever its address."""
        if self._is_librarys_own:
            return dict(self._headers)
        custom = os.environ.get(f"{self._library.upper()}_CUSTOM_HEADERS", "").split("\n")
        names = {
            "OpenAI-Organization",
            "OpenAI-Project",
            *(row.partition(":")[0].strip() for row in custom),
        }
        ours = {"Authorization": f"Bearer {self.access.key or 'none'}", **self._headers}
        taken = {"", *(name.lower() for name in ours)}
        return {name: sdk.Omit() for name in names if name.lower() not in taken} | ours

    @contextmanager
    def _client(self, sdk: Any) -> Iterator[Any]:
        """Lend a client with one connection. A shared pool scans all of its own on every call."""
        import httpx2

        with self._lock:
            if self._idle:
                client = self._idle.pop()
            else:
                self._tls = self._tls or httpx2.create_ssl_context()
                # A followed redirect or a retry by the client would be a call the ledger missed.
                http = sdk.DefaultHttpxClient(verify=self._tls, follow_redirects=False)
                weakref.finalize(self, http.close)
                make = sdk.Anthropic if self._library == "anthropic" else sdk.OpenAI
                key = self.access.key or "none"  # Or it would look for one by itself.
                client = make(api_key=key, base_url=self.url, max_retries=0, http_client=http)
        try:
            yield client
        finally:
            self._idle.append(client)

    def _refusal(self, error: Any) -> Fault:
        body = error.body[0] if isinstance(error.body, list) and error.body else error.body
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            body = body["error"]
        told = body if isinstance(body, dict) else {}
        message = str(told.get("message") or body or "")
        if isinstance(more := told.get("metadata"), dict) and more.get("raw"):
            message += f" ({more['raw']})"  # A gateway's word from the provider behind it.
        kinds = " ".join(str(told.get(name)) for name in ("code", "type", "status"))
        return Fault(
            cause_of(error.status_code, f"{kinds} {message[:2000]}"),
            f"HTTP {error.status_code}: {self._clean(message)}",
            str(told.get("param") or ""),
            retry_after(error.response.headers),
        )

    def _clean(self, text: str) -> str:
        """One short line without the key, which some servers quote back."""
        text = masked(
            text, [self.access.key, *(value.rpartition(" ")[2] for value in self._headers.values())]
        )
        return " ".join(text.split())[:_MESSAGE_CHARACTERS]
