import pytest

from ape.core.requests import GenerateRequest, InfillRequest, ScoreRequest, as_messages
from tests.backends.hf.reference import Reference, open_backend

pytestmark = pytest.mark.real_model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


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
    request = InfillRequest("The capital of France is", ".", max_tokens=20)
    reply = open_backend("google-t5/t5-small").infill([request])[0]
    assert (reply.text, reply.finish_reason) == ("Paris", "end")
