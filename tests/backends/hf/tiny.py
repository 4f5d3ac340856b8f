"""Tiny random models, saved with a tokenizer and a chat template."""

from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    PreTrainedTokenizerFast,
)

from ape.backends.hf.checkpoint import quiet_transformers

CHAT_TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SPECIAL_TOKENS = ["<|pad|>", "<|end|>", "<|start|>", "<extra_id_0>", "<extra_id_1>"]
CORPUS = [
    "Instruction: Write the opposite of the given word.\n\nInput: hot\nOutput: cold",
    "Input: tall\nOutput: short\n\nInput: up\nOutput: down\n\nAnswer: yes. Answer: no.",
    "user assistant system the cat sat on the mat",
]
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 1024,
    # Large enough that attention matters, and so that a wrong mask or position shows.
    "initializer_range": 0.25,
}
T5_SIZES = {"d_model": 32, "d_ff": 48, "d_kv": 8, "num_layers": 2, "num_heads": 4}


def model_class(family):
    if family in ("mistral3", "qwen3_vl"):
        return AutoModelForImageTextToText
    return AutoModelForSeq2SeqLM if family == "t5" else AutoModelForCausalLM


def make_tokenizer(family="llama"):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=360,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(CORPUS, trainer)
    if family == "t5":
        core.post_processor = processors.TemplateProcessing(
            single="$A <|end|>", special_tokens=[("<|end|>", 1)]
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        eos_token="<|end|>",
        pad_token="<|pad|>",
        model_max_length=1024,
        chat_template=None if family == "t5" else CHAT_TEMPLATE,
    )


def save_tiny_model(
    folder: Path, family: str = "llama", stored_as=torch.float32, **settings
) -> Path:
    """Save a model of transformers' `family` for `hf:FOLDER`. A setting of None is left out."""
    tokenizer = make_tokenizer(family)
    sizes = {**T5_SIZES, "decoder_start_token_id": 0} if family == "t5" else SIZES
    tokens = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    values = {k: v for k, v in {**sizes, **tokens, **settings}.items() if v is not None}
    kind = model_class(family)
    with quiet_transformers(), torch.random.fork_rng():
        torch.manual_seed(0)
        model = kind.from_config(AutoConfig.for_model(family, **values))
        for parameter in model.parameters():
            if parameter.ndim == 1:  # Norms start as ones and biases as zeros, which hides slips.
                parameter.data += 0.1 * torch.randn_like(parameter)
        model.to(stored_as).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder
