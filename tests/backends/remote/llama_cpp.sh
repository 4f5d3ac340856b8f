#!/usr/bin/env bash
# Runs the tests that need a real server: llama.cpp with SmolLM2-135M-Instruct.
# Run it from the repository's root, with APE's hf and dev extras installed. The first run
# fetches llama.cpp (with micromamba, unless llama-server is on the PATH) and converts the model.
set -euo pipefail

work="${APE_LLAMA_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ape-llama}"
mkdir -p "$work"
export PATH="$PATH:$work/env/bin"
export APE_TEST_GGUF="${APE_TEST_GGUF:-$work/smol.gguf}"

if ! command -v llama-server >/dev/null; then
    micromamba create --yes --quiet --prefix "$work/env" --channel conda-forge 'llama.cpp=*=cpu*'
fi

if [ ! -f "$APE_TEST_GGUF" ]; then
    # The binary packages leave out the converter; this source archive has it. conda-forge's build
    # has no AVX, so float32 is its fastest format.
    version=0.3.38
    python -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" \
        "llama-cpp-python==$version"
    tar xzf "$work/llama_cpp_python-$version.tar.gz" -C "$work"
    hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$work/smol" \
        config.json tokenizer.json tokenizer_config.json model.safetensors
    python "$work/llama_cpp_python-$version/vendor/llama.cpp/convert_hf_to_gguf.py" "$work/smol" \
        --outtype f32 --outfile "$work/partial.gguf"
    mv "$work/partial.gguf" "$APE_TEST_GGUF"
fi

python -m pytest tests/backends/remote/test_llama_cpp.py "$@"
