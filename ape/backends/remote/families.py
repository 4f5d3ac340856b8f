"""What a model's name tells, wherever it is served. The rest is learnt from its replies."""

import re
from dataclasses import dataclass

_GPT = re.compile(r"(?:^|/)(?:o\d(?!\d)|gpt-(?!35|oss)(?:(\d\d?)(?:\.(\d\d?))?(?!\d))?)")
_RESPONSES_ONLY = re.compile(r"-(pro|codex|deep-research|cyber|healthcare|law|rosalind|daybreak)\b")
_CLAUDE = re.compile(r"(?<![^/.:])claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?")
_GEMINI = re.compile(r"(?<![^/.:])gemini-(?:(\d)(?:\.(\d))?)?")
_MAY_STOP_THINKING = {("sonnet", (5, 0)), ("opus", (5, 0)), ("haiku", (5, 5))}
_SAMPLING = ("temperature", "top_p", "top_k")


@dataclass(frozen=True)
class Family:
    maker: str = ""
    """The provider whose closed model it is."""
    name: str = ""
    """Without a gateway's prefix."""
    effort: str | None = None
    """The least reasoning effort to try."""
    thinks: bool = False
    """Even where its replies do not show it."""
    rejected: tuple[str, ...] = ()
    takes_one_sampler: bool = False
    """It refuses temperature together with top_p."""
    continues_replies: bool = False
    needs_responses: bool = False
    marks_prefixes: bool = False
    """Its cache reads only a prefix whose end was marked."""
    shortest_cached: int = 1024
    """In tokens."""


def family_of(model: str, *, is_native_claude: bool) -> Family:
    name = model.lower()
    if found := _CLAUDE.search(name):
        version = int(found[2]), int(found[3] or 0)
        effort = None
        if is_native_claude and version >= (5, 0):
            effort = "none" if (found[1], version) in _MAY_STOP_THINKING else "low"
        return Family(
            "anthropic",
            name[found.start() :].replace(".", "-"),
            effort,
            thinks=version >= (5, 0) and not effort,
            rejected=_SAMPLING * (version >= (4, 7)),
            takes_one_sampler=True,
            continues_replies=is_native_claude and version <= (4, 5),
            marks_prefixes=is_native_claude,
            shortest_cached=_shortest_cached(found[1], version) if is_native_claude else 10**9,
        )
    if found := _GEMINI.search(name):
        thinks = not found[1] or (int(found[1]), int(found[2] or 0)) >= (2, 5)
        return Family("gemini", name[found.start() :], thinks=thinks, shortest_cached=4096)
    if (found := _GPT.search(name)) and (
        found[1] or "gpt" not in found[0] or _RESPONSES_ONLY.search(name)
    ):
        version = int(found[1] or 5), int(found[2] or 0)
        is_special = bool(_RESPONSES_ONLY.search(name))
        return Family(
            "openai",
            name[found.start() :].lstrip("/"),
            "none" if version >= (5, 0) and not is_special else None,
            thinks=is_special,
            rejected=_SAMPLING * is_special,
            needs_responses=is_special and "/" not in name,
            marks_prefixes=version >= (5, 6) and "/" not in name,
        )
    return Family()


def _shortest_cached(tier: str | None, version: tuple[int, int]) -> int:
    if version >= (5, 5) or (version >= (5, 0) and tier != "sonnet"):
        return 512
    return 1024 if tier == "sonnet" else 4096
