"""The CUDA kernel. It never reads a logit: it stores minus infinity under a predicate made of the bits."""

import torch
import triton
import triton.language as tl

BLOCK = 4096


@triton.jit  # type: ignore[untyped-decorator]
def mask_kernel(  # type: ignore[no-untyped-def]
    logits, words, rows, width, word_count, row_stride, column_stride, word_row_stride, BLOCK: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    if rows is not None:
        row = tl.load(rows + row)
    first = tl.program_id(1) * BLOCK
    word_numbers = first // 32 + tl.arange(0, BLOCK // 32)
    block = tl.load(words + row * word_row_stride + word_numbers, mask=word_numbers < word_count, other=0)
    forbidden = tl.reshape((block[:, None] >> tl.arange(0, 32)[None, :]) & 1, (BLOCK,)) == 0
    tokens = first + tl.arange(0, BLOCK)
    places = logits + row * row_stride + tokens.to(tl.int64) * column_stride
    tl.store(places, float("-inf"), mask=forbidden & (tokens < width))


def mask_with_triton(logits: torch.Tensor, words: torch.Tensor, rows: torch.Tensor | None) -> None:
    batch, width = logits.shape
    grid = (batch if rows is None else len(rows), triton.cdiv(width, BLOCK))
    word_row_stride = 0 if len(words) == 1 else words.stride(0)
    mask_kernel[grid](logits, words, rows, width, words.shape[1], *logits.stride(), word_row_stride, BLOCK)
