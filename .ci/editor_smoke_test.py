"""Uses what a wheel must hold for the `editor` extra: the page, its workers and the language server."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

COMMAND = [sys.executable, "-P", "-m", "constrained"]
STATIC = Path(__file__).parents[1] / "constrained" / "playground" / "static"
fetch = build_opener(ProxyHandler({})).open

with subprocess.Popen([*COMMAND, "playground", "--no-browser", "--port=0"], stdout=subprocess.PIPE) as server:
    try:
        address = next(word for word in server.stdout.readline().decode().split() if "://" in word)
        for file in filter(Path.is_file, STATIC.rglob("*")):
            assert fetch(address + file.relative_to(STATIC).as_posix()).read() == file.read_bytes(), file
        for language, starter in json.load(fetch(f"{address}api/setup"))["starters"].items():
            body = json.dumps({"document": language, **starter}).encode()
            request = Request(f"{address}api/try", body, {"Content-Type": "application/json"})
            assert json.load(fetch(request))["can_stop"], language
    finally:
        server.terminate()

greeting = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}})
message = f"Content-Length: {len(greeting)}\r\n\r\n{greeting}".encode()
assert b"renameProvider" in subprocess.run([*COMMAND, "lsp"], input=message, stdout=subprocess.PIPE).stdout
