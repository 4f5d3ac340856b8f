"""The local engine beside lm-eval, transformers and llama.cpp: `python -m benchmarks.engine`."""

# First, so that every side runs under the same OpenMP setting.
import ape.backends.hf  # noqa: F401
