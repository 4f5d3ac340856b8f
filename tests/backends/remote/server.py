"""A scripted server on loopback, which keeps its own account of the spend.

Its replies come from the fake backend. A `script` sees each request's body, in the form of a chat
whatever its protocol, and may return an `Action` to take instead of answering.
"""

import json
import random
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ape.backends.fake import FakeBackend, FakeOptions
from ape.core.requests import GenerateRequest, as_prompt, as_text
from tests.backends.remote.protocols import protocol_at

STALL_SECONDS = 1.0
_TOKEN = re.compile(r" ?[A-Za-z]{1,8}| ?\d{1,3}| ?[^\s\w]|\s|\w")


def tokenize(text):
    return _TOKEN.findall(text)


@dataclass(frozen=True)
class Action:
    status: int = 200
    body: object = None
    """JSON, or bytes to send as they are. None sends the usual answer."""
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    drop: bool = False
    billed: bool = False
    """The model ran, although its answer is not what is sent."""


def error(status, message="No.", *, headers=None, **fields):
    return Action(status, {"error": {"message": message, **fields}}, headers or {})


def chat(content, finish="stop", *, usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 10, "completion_tokens": 1, **(usage or {})}
    return Action(body={"choices": [choice], "usage": usage})


FAULTS = {
    "rate_limit": error(429, code="rate_limit_exceeded", headers={"retry-after-ms": "1"}),
    "server_error": Action(503, b"<html>upstream unavailable</html>", billed=True),
    "stall": Action(delay=STALL_SECONDS, drop=True, billed=True),
    "dropped": Action(drop=True, billed=True),
    "broken_json": Action(body=b'{"choices": [{"mess', billed=True),
}


def faulty(rate, seed=0, kinds=tuple(FAULTS)):
    """A script under which a share of all attempts meets one of `kinds`."""
    rng = random.Random(seed)
    return lambda body: FAULTS[rng.choice(kinds)] if rng.random() < rate else None


def in_turn(*actions):
    """A script that takes these actions, and then answers as usual."""
    remaining = iter(actions)
    return lambda body: next(remaining, None)


def prompt_of(body):
    return as_text(as_prompt(body["messages"] if "messages" in body else body["prompt"]))


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script=None, *, latency=0.0, echo=False, suffix=False, port=0, cache=None):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script, self.latency, self.echo, self.suffix = script, latency, echo, suffix
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.sent, self.headers, self.keys = [], [], [], set()
        self.cache = cache
        self.input_tokens = self.output_tokens = self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self._brain = FakeBackend(FakeOptions(prefill=False))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def calls(self):
        return len(self.bodies)

    def handle_error(self, request, client_address):
        """Clients are killed and time out on purpose."""

    def take(self, path, sent, headers):
        """Count the request, and decide what to send."""
        protocol = protocol_at(path)
        body = protocol.as_chat(sent)
        with self.lock:
            self.bodies.append(body)
            self.sent.append((path, sent))
            self.headers.append({name.lower(): value for name, value in headers.items()})
            self.keys.add(headers["authorization"])
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            action = (self.script and self.script(body)) or Action(delay=self.latency)
            answer = action.body
            if answer is None or action.billed:
                usual = self._answer(body)
                self.input_tokens += usual["usage"]["prompt_tokens"]
                self.output_tokens += usual["usage"]["completion_tokens"]
                answer = usual if answer is None else answer
                if self.cache:
                    self.cache.bill(protocol.blocks(sent), sent, usual["usage"], action.delay)
            if action.status == 200 and isinstance(answer, dict) and answer.get("choices"):
                answer = protocol.reply(answer)
        return action, answer if isinstance(answer, bytes) else json.dumps(answer).encode()

    def text_for(self, prompt, body):
        settings = {name: body[name] for name in ("temperature", "seed", "stop") if name in body}
        return self._brain.generate([GenerateRequest(prompt, **settings)])[0].text.lstrip()

    def _answer(self, body):
        prompt = prompt_of(body)
        limit = body.get("max_completion_tokens") or body["max_tokens"]
        whole = tokenize(self.text_for(prompt, body))
        read, written = tokenize(prompt), whole[:limit]
        choice = {"finish_reason": "length" if len(whole) > limit else "stop"}
        if "messages" in body:
            choice["message"] = {"role": "assistant", "content": "".join(written)}
            read += [""] * (3 + 4 * len(body["messages"]))
        else:
            choice["text"] = "".join(written)
            if self.suffix:
                read += tokenize(body.get("suffix", ""))
            if self.echo and body.get("echo"):
                tokens = read + written
                logprobs = [None] + [-len(token) / 4 for token in tokens[1:]]
                choice["logprobs"] = {"tokens": tokens, "token_logprobs": logprobs}
        usage = {"prompt_tokens": len(read), "completion_tokens": len(written)}
        return {"choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        action, content = self.server.take(self.path, body, self.headers)
        time.sleep(action.delay)
        with self.server.lock:
            self.server.in_flight -= 1
        if action.drop:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        self.send_response(action.status)
        headers = {"content-type": "application/json", "content-length": len(content)}
        for name, value in (headers | action.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
