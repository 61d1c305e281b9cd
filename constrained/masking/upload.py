"""Copies small arrays to a device without making the host wait.

A copy from ordinary memory blocks until the GPU has caught up; one from pinned memory is only queued.
Pinned memory is slow to get, so buffers are reused, but never while a queued copy may still read them.
"""

import threading
from typing import Any

import numpy as np
import torch

_MOST_BUFFERS = 16


class _PinnedBuffer:
    def __init__(self, size: int) -> None:
        with torch.inference_mode(False):  # Or it could be written only in that mode.
            length = 1 << max(size, 4096).bit_length()
            self.bytes = torch.empty(length, dtype=torch.uint8, device="cpu", pin_memory=True)
        self.copied = torch.cuda.Event()  # type: ignore[no-untyped-call]

    def send(self, host: torch.Tensor, device: torch.device) -> torch.Tensor:
        staged = self.bytes[: host.nbytes].view(host.dtype).view(host.shape).copy_(host)
        sent = staged.to(device, non_blocking=True)
        self.copied.record(torch.cuda.current_stream(device))
        return sent


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[torch.device, list[_PinnedBuffer]] = {}

    def idle(self, size: int, device: torch.device) -> _PinnedBuffer:
        buffers = self.by_device.setdefault(device, [])
        for buffer in buffers:
            if len(buffer.bytes) >= size and buffer.copied.query():  # type: ignore[no-untyped-call]
                return buffer
        buffers.append(_PinnedBuffer(size))
        del buffers[:-_MOST_BUFFERS]  # torch keeps pinned memory until the copies from it are done.
        return buffers[-1]


_buffers = _Buffers()


def upload(array: Any, device: torch.device) -> torch.Tensor:
    """An array or tensor on the device. On CUDA the caller may overwrite the original at once."""
    host = (
        array
        if isinstance(array, torch.Tensor)
        else torch.from_numpy(np.require(array, requirements=["C", "W"]))
    )
    if device.type == "cuda" and host.is_cpu:
        return _buffers.idle(host.nbytes, device).send(host, device)
    return host.to(device)
