"""A model's files: the small ones at once, the weights when they are needed."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, AutoTokenizer, GenerationConfig
from transformers.utils import logging
from transformers.utils.hub import cached_file

from ape.core.errors import InputError
from ape.core.paths import user_path

_NARROW = {"BF16": torch.bfloat16, "F16": torch.float16}
_UNLIMITED = 10**9
"""A tokenizer with no known limit reports a far larger one."""


class Checkpoint:
    """Code that comes with a checkpoint is never run."""

    def __init__(self, name: str, revision: str | None) -> None:
        folder = user_path(name)
        self._name, self._is_quantised = name, False
        self._place = str(folder.resolve()) if folder.is_dir() else name
        if not folder.is_dir() and name.startswith(("/", ".", "~")):
            raise InputError(f'There is no model folder "{name}". Check the path.')
        with self._loading():
            config_file = _find_config(self._place, revision)
            self._snapshot = Path(config_file).parent if config_file else folder
            # The hub's cache names a snapshot by its commit. Pinning it keeps all files in step.
            self._revision = (
                self._snapshot.name if config_file and not folder.is_dir() else revision
            )
            self._has_adapter = bool(self._file("adapter_config.json"))
            if self._has_adapter:
                self._check_adapter(has_base=bool(config_file))
            if config_file is None:
                raise OSError("It has no config.json.")
            self.config: Any = self._load(AutoConfig)
            self.tokenizer: Any = self._load(AutoTokenizer)
            has_defaults = cached_file(
                self._place,
                "generation_config.json",
                revision=self._revision,
                _raise_exceptions_for_missing_entries=False,
            )
            defaults = self._load(GenerationConfig) if has_defaults else None
        self._is_quantised = bool(getattr(self.config, "quantization_config", None))
        self._require_language_model()
        self.version = f"{self._place}@{_stamp(folder) if folder.is_dir() else self._revision}"
        sources = (defaults, self.config, self.config.get_text_config(), self.tokenizer)
        self.end_tokens = frozenset(t for s in sources for t in _token_ids(s, "eos_token_id"))
        starts = [t for s in sources for t in _token_ids(s, "decoder_start_token_id")]
        self.decoder_start = (starts or [self.tokenizer.pad_token_id])[0]

    @property
    def is_plain(self) -> bool:
        """Whether each linear layer is no more than its weight."""
        return not (self._has_adapter or self._is_quantised)

    @property
    def context_tokens(self) -> int | None:
        config = self.config.get_text_config()
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            # Beyond this it changes the rotation of every token, so no prefix could be reused.
            return int(rope["original_max_position_embeddings"])
        limit = getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        return int(limit) if 0 < limit < _UNLIMITED else None

    def load_to_repack(self, device: torch.device, dtype: torch.dtype, any_dtype: bool) -> Any:
        """For an engine that puts its own copy in each weight's place.

        transformers maps the files into memory, where they would stay beside those copies. With
        `any_dtype`, narrow weights are left so.
        """
        weights: dict[str, Any] = {}
        with ExitStack() as files:
            with self._loading():
                for file in self._weight_files() if self.is_plain and device.type == "cpu" else ():
                    stored = files.enter_context(safe_open(file, "pt", backend="pread"))
                    weights |= {name: stored.get_slice(name) for name in stored.offset_keys()}
            if any_dtype and len(kinds := {one.get_dtype() for one in weights.values()}) == 1:
                dtype = _NARROW.get(kinds.pop(), dtype)
            return self.load_model(device, dtype, weights)

    def load_model(
        self, device: torch.device, dtype: torch.dtype, weights: dict[str, Any] | None = None
    ) -> Any:
        softcap = getattr(self.config.get_text_config(), "attn_logit_softcapping", None)
        options = {"dtype": dtype, "attn_implementation": "eager" if softcap else None}
        with self._loading():
            if weights:
                model, report = (
                    self._model_class()
                    ._model_mapping[type(self.config)]
                    .from_pretrained(
                        None,
                        config=self.config,
                        state_dict=weights,
                        output_loading_info=True,
                        **options,
                    )
                )
            else:
                model, report = self._load(self._model_class(), output_loading_info=True, **options)
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f'The checkpoint "{self._name}" lacks weights such as {missing[0]}. '
                "Use one that was saved as a language model."
            )
        try:
            return model.to(device).eval().requires_grad_(False)
        except torch.OutOfMemoryError:
            raise InputError(
                f'"{self._name}" does not fit on {device}. Use a smaller model, or device=cpu.'
            ) from None

    def _weight_files(self) -> list[str]:
        """None, unless they are safetensors."""
        if single := self._file("model.safetensors"):
            return [single]
        index = self._file("model.safetensors.index.json")
        names = json.loads(Path(index).read_bytes())["weight_map"].values() if index else ()
        files = [self._file(name, is_needed=True) for name in sorted(set(names))]
        return [file for file in files if file]

    def _file(self, name: str, *, is_needed: bool = False) -> str | None:
        """Once weights are here, the hub is not asked for what may well not exist."""
        if (self._snapshot / name).is_file():
            return str(self._snapshot / name)
        if not is_needed and any(self._snapshot.glob("*.safetensors")):
            return None
        return cached_file(
            self._place,
            name,
            revision=self._revision,
            _raise_exceptions_for_missing_entries=is_needed,
        )

    def _model_class(self) -> Any:
        if self.config.is_encoder_decoder:
            return transformers.AutoModelForSeq2SeqLM
        is_causal = type(self.config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        # Some that also see images have no class for text alone, yet run on it.
        if not is_causal and type(self.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return transformers.AutoModelForImageTextToText
        return transformers.AutoModelForCausalLM

    def _check_adapter(self, has_base: bool) -> None:
        if not has_base:
            raise InputError(
                f'"{self._name}" holds an adapter, such as LoRA, and not its model. Merge the two '
                "with peft's merge_and_unload, and save that with its tokenizer."
            )
        if not find_spec("peft"):  # transformers would run the model without it.
            raise InputError(f'"{self._name}" has an adapter, which needs: pip install peft')

    def _require_language_model(self) -> None:
        # BERT and its kin have a causal class too, but their checkpoints are not trained for it.
        masked = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not (
            self.config.is_encoder_decoder or getattr(self.config, "is_decoder", False)
        )
        if masked or type(self.config) not in self._model_class()._model_mapping:
            raise InputError(
                f'"{self._name}" is a {self.config.model_type} model, which does not write text. '
                "Use a causal language model or an encoder-decoder."
            )
        if not self.tokenizer.is_fast or not self.tokenizer.encode("a", add_special_tokens=False):
            raise InputError(f'"{self._name}" has no usable tokenizer. Add its tokenizer.json.')

    def _load(self, kind: Any, **options: Any) -> Any:
        if kind is not GenerationConfig:
            options["trust_remote_code"] = False
        return kind.from_pretrained(self._place, revision=self._revision, **options)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            with quiet_transformers():
                yield
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            if isinstance(error, ImportError) or (self._is_quantised and "accelerate" in cause):
                kind = "is quantised, and " * self._is_quantised
                raise InputError(
                    f'"{self._name}" {kind}needs a package that is not installed. {cause}'
                ) from None
            raise InputError(
                f'Cannot load the model "{self._name}". Check its name or folder, and for a '
                f"gated model run `hf auth login`. ({cause})"
            ) from None


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers' own notes and bars for a while. Downloads still show theirs."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(
        lambda make, args, kwargs: make(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def _find_config(place: str, revision: str | None) -> str | None:
    try:
        return cached_file(place, "config.json", revision=revision)
    except OSError as error:
        if "file named config.json" not in str(error):
            raise
        return None


def _token_ids(source: Any, name: str) -> list[int]:
    value = getattr(source, name, None)
    return [] if value is None else [value] if isinstance(value, int) else list(value)


def _stamp(folder: Path) -> str:
    """Changes whenever one of the folder's files does."""
    files = sorted(path for path in folder.iterdir() if path.is_file())
    facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()
