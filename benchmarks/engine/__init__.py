"""The local engine beside vLLM, Ollama and lm-eval: `python -m benchmarks.engine`."""

# First, so that every side runs under the same OpenMP setting.
import ape.backends.hf  # noqa: F401
