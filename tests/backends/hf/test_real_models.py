import pytest

from ape.core.requests import GenerateRequest, InfillRequest, ScoreRequest, as_messages
from tests.backends.hf.reference import Reference, open_backend

pytestmark = pytest.mark.real_model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "google-t5/t5-small"


def test_smollm_gives_the_answers_of_plain_passes():
    backend, reference = open_backend(SMOL), Reference(SMOL)
    cells = [
        (f"{instruction}\n\nInput: {word}", answer)
        for instruction in ("Write the opposite of the given word.", "Write a word.")
        for word, answer in (("hot", " cold"), ("sane", " insane or mad"))
    ]
    begun = {"role": "assistant", "content": "Output:"}
    chats = [[*as_messages(question), begun] for question, _ in cells]
    answers = [answer for _, answer in cells]
    render = reference.tokenizer.apply_chat_template
    texts = [render(chat, tokenize=False, continue_final_message=True) for chat in chats]
    expected = pytest.approx(list(map(reference.score, texts, answers)), abs=1e-3)

    assert [s.logprob for s in backend.score(list(map(ScoreRequest, chats, answers)))] == expected
    replies = backend.generate(
        [GenerateRequest(c, draft=a, max_tokens=5) for c, a in zip(chats, answers, strict=True)]
    )
    assert [reply.text for reply in replies] == [reference.greedy(text, 5) for text in texts]
    assert [reply.draft_logprob for reply in replies] == expected


def test_t5_fills_only_the_gap():
    reference = Reference(T5)
    ids = reference.tokenizer("The capital of France is <extra_id_0>.", return_tensors="pt")
    whole = reference.tokenizer.decode(reference.model.generate(**ids, max_new_tokens=12)[0])
    gap = whole.split("<extra_id_0>")[1].split("<extra_id_1>")[0].strip()
    assert gap
    reply = open_backend(T5).infill([InfillRequest("The capital of France is ", ".")])[0]
    assert (reply.text, reply.finish_reason) == (gap, "end")
