"""A real server of OpenAI's API as a process of the test's own, on loopback."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import openai
import psutil

_START_SECONDS = 900


class Server(NamedTuple):
    client: openai.OpenAI
    process: psutil.Process

    def cpu_seconds(self):
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(each.cpu_times()[:2]) for each in family)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, variables):
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    with (
        tempfile.NamedTemporaryFile("r", prefix="server-", suffix=".log") as log,
        open(log.name, "a") as output,
    ):
        process = psutil.Popen(command, env=os.environ | variables, stdout=output, stderr=subprocess.STDOUT)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_up(client):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-6000:]}")
                time.sleep(1)
            yield Server(client, process)
        finally:
            _stop(process)


def _is_up(client):
    try:
        return bool(client.models.list())
    except (openai.APIConnectionError, openai.InternalServerError):  # llama-server says 503 while it loads.
        return False


def _stop(process):
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        for survivor in psutil.wait_procs(family, timeout=30)[1]:
            survivor.kill()
