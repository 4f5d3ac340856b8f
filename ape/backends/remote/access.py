"""Which server gets a model's requests, and which key goes with them.

A provider's key goes only to that provider, or to the address in its own environment variable.
Any other server gets a key only if the user names one for it.
"""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.providers import PROVIDERS, Provider, serving
from ape.core.errors import InputError


@dataclass(frozen=True)
class Access:
    url: str
    provider: Provider | None
    key: str = field(repr=False)
    key_source: str
    """The variable or the setting. Empty if this server is to have none."""
    is_home: bool
    """The environment's other headers, such as the organisation, are meant for this server."""

    @classmethod
    def find(cls, kind: str, options: RemoteOptions) -> "Access":
        own = PROVIDERS[kind]
        named = os.environ.get(own.url_env, "").strip()
        url = (options.base_url or named or own.url).rstrip("/")
        if not url:
            raise InputError(f"{own.url_env} is not set. Set it to your resource's address.")
        url = (
            url.removesuffix("/v1")
            if kind == "anthropic"
            else url.removesuffix(own.path) + own.path
        )
        scheme, host, _ = origin = _origin(url, own)
        # Where customers have hosts of their own, the provider's domain holds strangers' too.
        is_providers = bool(own.url) and scheme == "https" and own.owns(host)
        is_home = is_providers or (bool(named) and origin == _origin(named, own))
        source = options.api_key_env or own.key_env * is_home
        key = options.api_key or os.environ.get(source, "")
        if not (key.strip().isascii() and key.strip().isprintable()):
            raise InputError("The API key holds a character that no key has. Copy it again.")
        source = "model_options.api_key" if options.api_key else source
        return cls(url, serving(kind, host), key.strip(), source, is_home)

    @property
    def description(self) -> str:
        key = f"the key in {self.key_source}" if self.key else "no key"
        return f"{urlsplit(self.url).netloc}, with {key}"

    @property
    def key_advice(self) -> str:
        if self.key_source:
            return f"Set {self.key_source} to a key that may use this model."
        return (
            "No key goes to a server in base_url unless you name its variable: "
            "--set model_options.api_key_env=NAME"
        )

    def require_key(self) -> None:
        """Checked before the first call only: a dry or fully cached run needs no key."""
        host = urlsplit(self.url).hostname or ""
        if not self.key and self.provider and self.provider.owns(host):
            lack = f"{self.key_source} is not set" if self.key_source else f"{host} needs a key"
            raise InputError(f"{lack}. {self.key_advice}")


def _origin(url: str, provider: Provider) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        well_formed = url.isprintable() and not set(url) & {" ", "\\"} and parts.port != 0
        if parts.scheme in ("http", "https") and parts.hostname and plain and well_formed:
            return parts.scheme, parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(  # It does not quote the URL, which may hold a secret.
        "The base URL must look like http://localhost:8000/v1, with no password or query. "
        f"Check {provider.url_env} or model_options.base_url, and put a key in a variable."
    )
