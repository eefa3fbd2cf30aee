"""Stands in for vLLM and SGLang behind their routers. Its "cache" is the prompt, which decode fetches from prefill."""

import json
import os
import socket
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CACHES = {}


def flag(name, default=None):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else default


MODEL = flag("--model-path") or sys.argv[2]
ROLE = json.loads(flag("--kv-transfer-config", "{}")).get("kv_role")
SIDE = flag("--disaggregation-mode") or {"kv_producer": "prefill", "kv_consumer": "decode"}.get(ROLE, "engine")
SIDE_PORT = int(flag("--disaggregation-bootstrap-port", 5600))


def fetch(host, port, key):
    for _ in range(50):
        with urllib.request.urlopen(f"http://{host}:{port}/cache/{key}", timeout=5) as answer:
            if cache := json.load(answer):
                return cache
        time.sleep(0.1)
    raise TimeoutError(key)


def complete(request):
    own = f"{SIDE} on {socket.gethostname()}"
    answer = {"id": "a", "object": "text_completion", "created": 0, "model": MODEL}
    if SIDE == "prefill":
        key = str(request.get("bootstrap_room", len(CACHES)))
        CACHES[key] = f"{request['prompt']}, {own}"
        host = os.environ.get("VLLM_NIXL_SIDE_CHANNEL_HOST", "localhost")
        answer["kv_transfer_params"] = {"remote_host": host, "remote_port": SIDE_PORT, "remote_request_id": key}
        text = ""
    elif SIDE == "decode" and "bootstrap_room" in request:
        text = fetch(request["bootstrap_host"], request["bootstrap_port"], request["bootstrap_room"])
    elif SIDE == "decode":
        text = fetch(*(request["kv_transfer_params"][f"remote_{part}"] for part in ("host", "port", "request_id")))
    else:
        text = request["prompt"]
    return answer | {"choices": [{"index": 0, "text": f"{text}, {own}", "finish_reason": "stop"}]}


class Handler(BaseHTTPRequestHandler):
    def answer(self, body):
        data = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        if self.path.startswith("/cache/"):
            self.answer(CACHES.get(self.path.removeprefix("/cache/")))
        else:
            self.answer({"model_path": MODEL, "served_model_name": MODEL, "object": "list", "data": [{"id": MODEL}]})

    def do_POST(self):
        self.answer(complete(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def log_message(self, *_):
        """Probes are not logged."""


def serve(port):
    ThreadingHTTPServer((flag("--host", "0.0.0.0"), port), Handler).serve_forever()


threading.Thread(target=serve, args=(SIDE_PORT,), daemon=True).start()
serve(int(flag("--port")))
