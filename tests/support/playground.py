"""The real `constrained playground`, as a process of its own."""

import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from tokenizers import ByteLevelBPETokenizer


def train_tokenizer(texts, file):
    """A real tokenizer in which each word of the texts is a token."""
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts * 5, 400, show_progress=False)
    tokenizer.add_special_tokens(["<think>"])
    tokenizer.save(str(file))
    return tokenizer


@contextmanager
def playground(*arguments, port=0, **options):
    """Its address. It must stop at Ctrl-C, and have printed no traceback."""
    command = [sys.executable, "-P", "-m", "constrained", "playground", "--no-browser", f"--port={port}"]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            [*command, *arguments], stdout=subprocess.PIPE, stderr=errors, text=True, **options
        ) as server,
    ):
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(30)
            finally:
                server.kill()
                errors.seek(0)
                print(printed := errors.read(), file=sys.stderr)
    assert "Traceback" not in printed
