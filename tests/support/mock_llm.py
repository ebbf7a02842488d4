"""A stand-in for an OpenAI-compatible server, for the failures that a real one will not show."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=body)
        )
        if not (reply := self.server.reply(body["messages"][-1]["content"])):
            self.server.closing.wait()
            return
        self.send_response(reply[0])
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.05")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(reply[1].encode())

    def log_message(self, *_):
        pass


@contextmanager
def mock_llm():
    """Set `reply` to a function from a prompt to a status and a body, or to None for silence."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.closing = [], threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.variables = {"HEXAD_LLM_URL": url, "HEXAD_LLM_MODEL": "mock"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
