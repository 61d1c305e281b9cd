"""Tiny RWKV checkpoints of random weights, loaded by the real package."""

import importlib.util
import os
import sys
from functools import cache
from unittest import mock

import torch

C, H, N, F, R = 32, 2, 16, 64, 8  # Channels, heads, a head's size, the hidden width, the low rank.
_SWITCHES = {"RWKV_JIT_ON": "0", "RWKV_CUDA_ON": "0"}


def _block(version):
    shapes = {f"att.{name}.weight": (C, C) for name in ["key", "value", "receptance", "output"]}
    shapes |= {"ffn.key.weight": (F, C), "ffn.value.weight": (C, F)}
    vectors = ["ln1.weight", "ln1.bias", "ln2.weight", "ln2.bias"]
    if version > 4:
        vectors += ["att.ln_x.weight", "att.ln_x.bias"]
    if version == 7:
        vectors += [
            "ffn.x_k",
            "att.k_k",
            "att.k_a",
            *(f"att.x_{x}" for x in "rwkvag"),
            *(f"att.{x}0" for x in "wav"),
        ]
        shapes |= {f"att.{x}1": (C, R) for x in "wavg"} | {f"att.{x}2": (R, C) for x in "wavg"}
        return shapes | {"att.r_k": (H, N)} | dict.fromkeys(vectors, (C,))
    mix, mixed = {4: ("mix", "kvr"), 5: ("mix", "kvrg"), 6: ("maa", "kvrgxw")}[version]
    vectors += [*(f"att.time_{mix}_{x}" for x in mixed), *(f"ffn.time_{mix}_{x}" for x in "kr")]
    shapes["ffn.receptance.weight"] = (C, C)
    if version == 4:
        vectors += ["att.time_decay", "att.time_first"]
    else:
        shapes |= {"att.gate.weight": (C, C), "att.time_decay": (H, N), "att.time_faaaa": (H, N)}
    if version == 6:
        shapes |= {"att.time_maa_w1": (C, 5 * R), "att.time_maa_w2": (5, R, C), "att.time_decay": (C,)}
        shapes |= {"att.time_decay_w1": (C, R), "att.time_decay_w2": (R, C)}
    return shapes | dict.fromkeys(vectors, (C,))


def tiny_network(folder, version, width=65536):
    shapes = dict.fromkeys(["emb.weight", "head.weight"], (width, C))
    shapes |= {f"{norm}.{part}": (C,) for norm in ["ln_out", "blocks.0.ln0"] for part in ["weight", "bias"]}
    shapes |= {f"blocks.{i}.{name}": shape for i in range(2) for name, shape in _block(version).items()}
    generator = torch.Generator().manual_seed(version)
    weights = {name: torch.randn(shape, generator=generator) * 0.3 for name, shape in shapes.items()}
    weights["head.weight"] *= 5  # Peaked, as a trained model's outputs are.
    torch.save(weights, folder / f"v{version}.pth")
    # The loader collects garbage after each weight, which takes seconds in a test process.
    with mock.patch.dict(os.environ, _SWITCHES), mock.patch("gc.collect"):
        return _network_class(is_v7=version == 7)(str(folder / f"v{version}"), "cpu fp32")


@cache
def _network_class(is_v7):
    """`rwkv.model` picks its class as it is imported, so each kind gets its own copy of the module."""
    name = f"rwkv.model_{'v7' if is_v7 else 'older'}"
    spec = importlib.util.spec_from_file_location(name, importlib.util.find_spec("rwkv.model").origin)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with mock.patch.dict(os.environ, RWKV_V7_ON=str(int(is_v7))):
        spec.loader.exec_module(module)
    return module.RWKV
