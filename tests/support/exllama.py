"""ExLlamaV2 without a GPU: its own sampling code, compiled for the CPU, around a model of random logits."""

import os
import sys
import sysconfig
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import torch
from support.hosts import tokenizer_folder
from torch.utils import cpp_extension

WIDTH = 49152 + 64
_BUILD = Path(__file__).parents[2] / "build" / "exllamav2"
_CUDA_HEADERS = ["c10/cuda/CUDAGuard.h", "ATen/cuda/CUDAContext.h", "cuda_runtime.h", "cuda_fp16.h"]
_FUNCTIONS = [
    "apply_rep_penalty",
    "fast_fadd_cpu",
    "fast_fill_cpu_ones_bool",
    "logit_filter_exclusive",
    "partial_strings_match",
    "sample_basic",
]


@cache
def load_extension():
    """Call this before importing exllamav2, which would otherwise try to compile its CUDA code."""
    sources = Path(distribution("exllamav2").locate_file("exllamav2/exllamav2_ext"))
    bindings = "".join(f'module.def("{name}", &{name});' for name in _FUNCTIONS)
    files = dict.fromkeys(_CUDA_HEADERS, "")
    files["bindings.cpp"] = (
        f'#include "ext_sampling.cpp"\nPYBIND11_MODULE(exllamav2_ext, module) {{{bindings}}}'
    )
    for name, text in files.items():
        if not (path := _BUILD / name).exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    units = [sources / f"cpp/{name}.cpp" for name in ("sampling", "sampling_avx2", "generator", "profiling")]
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")  # Where pip puts ninja.
    extension = cpp_extension.load(
        "exllamav2_ext",
        [str(path) for path in [_BUILD / "bindings.cpp", *units]],
        extra_cflags=["-O3"],  # Unoptimized, its sampler crashes.
        extra_include_paths=[str(_BUILD), str(sources)],
        build_directory=str(_BUILD),
    )
    extension.count_match = lambda *arguments: 0  # It lies among the CUDA code. No page is ever reused.
    sys.modules["exllamav2_ext"] = extension


class RandomModel:
    def __init__(self):
        self.config = SimpleNamespace(
            model_dir=tokenizer_folder(),
            bos_token_id=1,
            eos_token_id=2,
            pad_token_id=0,
            vocab_size=WIDTH,
            max_seq_len=256,
            max_input_len=256,
            max_output_len=None,
            max_batch_size=1,
            generation_config={"eos_token_id": [2, 5]},
            arch=SimpleNamespace(lm=SimpleNamespace(mrope=False)),
        )
        self.cache = SimpleNamespace(current_seq_len=0, max_seq_len=256, batch_size=1)

    def forward(self, input_ids, cache, **options):
        cache.current_seq_len += input_ids.shape[1]
        return torch.randn(1, 1, WIDTH)

    def forward_chunk(self, input_ids, **options):
        return {"logits": torch.randn(1, 1, WIDTH)}
