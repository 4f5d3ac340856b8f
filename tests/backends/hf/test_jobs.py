"""How a reply's tokens become its text, its finish reason and its usage."""

from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st

from ape.backends.hf.jobs import GenerateJob
from ape.core.replies import cut_at_stop
from ape.core.requests import Decoding

END = 256


@dataclass(frozen=True)
class Contains:
    part: str

    def settled(self, text):
        return self.part in text


def decode_bytes(tokens):
    """Like SentencePiece, it drops a space at the very start."""
    return bytes(list(tokens)).decode(errors="replace").removeprefix(" ")


def write(prompt, reply, stop=(), max_tokens=99, rule=None):
    settings = Decoding(stop=stop)
    job = GenerateJob(prompt.encode(), settings, max_tokens, {END}, decode_bytes, rule=rule)
    for token in [*reply.encode(), END]:
        if job.reply is None:
            job.observe(0.0, token)
    return job.reply


texts = st.text("ab é猫\n", max_size=12)


@given(texts.filter(str.strip), texts, st.lists(texts.filter(bool), max_size=2))
def test_the_reply_ends_at_the_first_stop_to_be_completed(prompt, reply, stops):
    starts = [reply[:n] for n in range(len(reply) + 1)]
    written = next((s for s in starts if cut_at_stop(s, stops)[1]), reply)
    text, stopped = cut_at_stop(written, stops)
    result = write(prompt, reply, stops)
    assert (result.text, result.finish_reason) == (text, "stop" if stopped else "end")
    assert result.usage.output_tokens == len(written.encode()) + (not stopped)


def test_a_rule_settles_the_reply():
    result = write("Q:", " 猫 and more", rule=Contains("猫"))
    assert (result.text, result.finish_reason) == (" 猫", "settled")


def test_a_rule_never_sees_what_a_stop_may_yet_remove():
    stopped = write("Q:", "yes EOF more", stop=[" EOF"], rule=Contains("E"))
    assert (stopped.text, stopped.finish_reason) == ("yes", "stop")
    assert write("Q:", "yes Etc.", stop=[" EOF"], rule=Contains("E")).text == "yes Et"


def test_the_token_limit():
    result = write("Q:", "abcdef", max_tokens=3)
    assert (result.text, result.finish_reason, result.usage.output_tokens) == ("abc", "length", 3)
