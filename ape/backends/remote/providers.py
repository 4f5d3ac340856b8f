"""Who serves a model: where, with which key, and what is known to be refused there."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    key_env: str
    url_env: str
    url: str = ""
    """Empty if every customer has their own."""
    path: str = ""
    """Follows the address in `url_env`, unless that ends with it."""
    hosts: tuple[str, ...] = ()
    """Its own, with their subdomains."""
    rejected: tuple[str, ...] = ()
    price_list: str = "openai"

    def owns(self, host: str) -> bool:
        return f".{host}".endswith(tuple(f".{own}" for own in self.hosts))


_OLD_NAMES = ("max_tokens", "repeat_penalty")

PROVIDERS = {
    "openai": Provider(
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        hosts=("api.openai.com",),
        rejected=_OLD_NAMES,
    ),
    "anthropic": Provider(
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        hosts=("api.anthropic.com",),
        rejected=("max_completion_tokens", "repeat_penalty", "seed"),
        price_list="anthropic",
    ),
    "gemini": Provider(
        "GEMINI_API_KEY",
        "GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        hosts=("generativelanguage.googleapis.com",),
        rejected=("max_completion_tokens", "repeat_penalty", "seed"),
        price_list="google",
    ),
    "azure": Provider(
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        path="/openai/v1",
        hosts=("openai.azure.com", "services.ai.azure.com", "cognitiveservices.azure.com"),
        rejected=_OLD_NAMES,
    ),
}


def serving(kind: str, host: str) -> Provider | None:
    """None for a server that is only known to speak OpenAI's protocol."""
    if kind != "openai":
        return PROVIDERS[kind]
    return next((provider for provider in PROVIDERS.values() if provider.owns(host)), None)
