"""How a user's program is run."""

from pydantic import Field

from ape.core.options import Options


class ProgramOptions(Options):
    concurrency: int = Field(512, ge=1, le=4096)
    """The most runs under way at once. 1 suits a program that is not thread-safe."""
    timeout: float = Field(120, gt=0, le=86_400)
    """Seconds without any run calling `llm` or ending, after which those under way have hung."""
    max_calls: int = Field(100, ge=1)
    """Of `llm`, in one run."""
