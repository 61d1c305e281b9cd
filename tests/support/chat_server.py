"""A server of OpenAI's chat API on loopback, which says what a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai import OpenAI

KEY = "a-key-made-up-for-the-tests"


@dataclass
class Said:
    content: str | None
    finish_reason: str | None = "stop"
    more: dict = field(default_factory=dict)
    """Other fields of the message."""
    marks: dict = field(default_factory=dict)
    """Other fields of the choice."""


@dataclass
class Status:
    code: int
    error: dict = field(default_factory=lambda: {"message": "no"})
    headers: dict = field(default_factory=dict)


def calling(*calls):
    """Each call is a name and the text of its arguments."""
    listed = [
        {
            "index": number,
            "id": f"call{number}",
            "type": "function",
            "function": {"name": name, "arguments": text},
        }
        for number, (name, text) in enumerate(calls)
    ]
    return Said(None, "tool_calls", {"tool_calls": listed})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": name, "owned_by": self.server.kind} for name in self.server.names]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.keys.append(self.headers["Authorization"])
        reply = self.server.reply(body) if self.path == "/v1/chat/completions" else Status(404)
        if isinstance(reply, Status):
            return self._send(reply.code, {"error": reply.error}, reply.headers)
        if isinstance(reply, bytes):
            return self._write(200, reply, {"Content-Type": "text/html"})
        said = reply if isinstance(reply, Said) else Said(reply)
        if not body.get("stream"):
            choice = {"message": {"content": said.content, **said.more}, "finish_reason": said.finish_reason}
            return self._send(200, {"choices": [choice | said.marks]})
        choices = [{"delta": {"content": character}} for character in said.content or ""]
        choices.append({"delta": said.more, "finish_reason": said.finish_reason, **said.marks})
        events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
        return self._write(200, events.encode(), {"Content-Type": "text/event-stream"})

    def _send(self, code, value, headers=()):
        self._write(code, json.dumps(value).encode(), {"Content-Type": "application/json", **dict(headers)})

    def _write(self, code, data, headers):
        with suppress(ConnectionError):  # A client that has timed out.
            self.send_response(code)
            for name, value in {**headers, "Content-Length": len(data)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def script(self, *replies, kind="openai", **options):
        """A fresh model that gives these replies in turn, the last for ever. A function gets the request."""
        waiting = list(replies)

        def reply(body):
            chosen = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            return chosen(body) if callable(chosen) else chosen

        self.reply, self.kind, self.names, self.requests, self.keys = reply, kind, ["small"], [], []
        return self.client.with_options(**options), "small"


@contextmanager
def chat_server():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.client = OpenAI(base_url=server.url, api_key=KEY, max_retries=0)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
