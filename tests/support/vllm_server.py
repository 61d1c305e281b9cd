"""A real `vllm serve` on loopback, with SmolLM2. The program is $VLLM, or else the `vllm` on the PATH."""

import os

from huggingface_hub import snapshot_download
from support.hosts import SMOL
from support.processes import free_port, serving

NAME = "smol"
_VARIABLES = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def vllm_server(*options, **variables):
    port = free_port()
    folder = snapshot_download(SMOL, allow_patterns=["*.json", "*.safetensors"])
    command = [os.environ.get("VLLM", "vllm"), "serve", folder, "--served-model-name", NAME]
    command += ["--host", "127.0.0.1", "--port", str(port), "--max-model-len", "1024", "--max-num-seqs", "8"]
    command += ["--enforce-eager", "--gpu-memory-utilization", "0.1", *options]
    return serving(command, port, _VARIABLES | dict(os.environ) | variables)
