"""A real `vllm serve` on loopback, with SmolLM2. The program is $VLLM, or else the `vllm` on the PATH."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import openai
import psutil
from huggingface_hub import snapshot_download
from support.hosts import SMOL

NAME = "smol"
_START_SECONDS = 900
_VARIABLES = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


class Server(NamedTuple):
    client: openai.OpenAI
    process: psutil.Process

    def cpu_seconds(self):
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(each.cpu_times()[:2]) for each in family)


@contextmanager
def vllm_server(*options, **variables):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    folder = snapshot_download(SMOL, allow_patterns=["*.json", "*.safetensors"])
    command = [os.environ.get("VLLM", "vllm"), "serve", folder, "--served-model-name", NAME]
    command += ["--host", "127.0.0.1", "--port", str(port), "--max-model-len", "1024", "--max-num-seqs", "8"]
    command += ["--enforce-eager", "--gpu-memory-utilization", "0.1", *options]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    with (
        tempfile.NamedTemporaryFile("r", prefix="vllm-", suffix=".log") as log,
        open(log.name, "a") as output,
    ):
        environment = _VARIABLES | dict(os.environ) | variables
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_up(client):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"vLLM did not start:\n{log.read()[-6000:]}")
                time.sleep(1)
            yield Server(client, process)
        finally:
            _stop(process)


def _is_up(client):
    try:
        return bool(client.models.list())
    except openai.APIConnectionError:
        return False


def _stop(process):
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        for survivor in psutil.wait_procs(family, timeout=30)[1]:
            survivor.kill()
