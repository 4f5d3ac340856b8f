"""The OpenAI API and the servers that speak it."""

from ape.backends.openai.backend import OpenAIBackend
from ape.backends.openai.options import OpenAIOptions

__all__ = ["OpenAIBackend", "OpenAIOptions"]
