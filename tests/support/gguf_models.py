"""Tiny GGUF files of random weights: full attention, a sliding window, a recurrent state, and a hybrid."""

import gguf
import numpy as np
from support.llama_grammars import write_vocabulary

PIECES = ["▁", "te", "tea", "▁tea", "caf", "é", ":▁", "12", "345", "x" * 300]
BYTES = [byte for byte in range(256) if byte != ord("~")]
NAMES = ["<unk>", "<s>", "</s>", "<|im_end|>", *(f"<0x{byte:02X}>" for byte in BYTES), *PIECES]
ARCHITECTURES = ["llama", "gemma2", "mamba", "lfm2"]

_WIDTH, _HIDDEN, _STATE = 64, 128, 8
_VECTOR, _SQUARE = (_WIDTH,), (_WIDTH, _WIDTH)
_ATTENTION = {f"attn_{name}.weight": _SQUARE for name in ("q", "k", "v", "output")}
_FEED_FORWARD = {
    "ffn_norm.weight": _VECTOR,
    "ffn_gate.weight": (_HIDDEN, _WIDTH),
    "ffn_up.weight": (_HIDDEN, _WIDTH),
    "ffn_down.weight": (_WIDTH, _HIDDEN),
}
_GEMMA = _ATTENTION | _FEED_FORWARD | {"post_attention_norm.weight": _VECTOR, "post_ffw_norm.weight": _VECTOR}
_MAMBA = {
    "ssm_in.weight": (2 * _HIDDEN, _WIDTH),
    "ssm_conv1d.weight": (_HIDDEN, 4),
    "ssm_conv1d.bias": (_HIDDEN,),
    "ssm_x.weight": (3 * _STATE, _HIDDEN),
    "ssm_dt.weight": (_HIDDEN, _STATE),
    "ssm_dt.bias": (_HIDDEN,),
    "ssm_a": (_HIDDEN, _STATE),
    "ssm_d": (_HIDDEN,),
    "ssm_out.weight": (_WIDTH, _HIDDEN),
}
_CONVOLUTION = {
    "shortconv.conv.weight": (_WIDTH, 3),
    "shortconv.in_proj.weight": (3 * _WIDTH, _WIDTH),
    "shortconv.out_proj.weight": _SQUARE,
}
_HEAD_NORMS = {"attn_q_norm.weight": (32,), "attn_k_norm.weight": (32,)}
_LAYERS = {
    "llama": [_ATTENTION | _FEED_FORWARD],
    "gemma2": [_GEMMA, _GEMMA],
    "mamba": [_MAMBA],
    "lfm2": [_CONVOLUTION | _FEED_FORWARD, _ATTENTION | _HEAD_NORMS | _FEED_FORWARD],
}


def tiny_gguf(path, architecture="llama", context_length=256, chat_template=None):
    writer, layers = gguf.GGUFWriter(path, architecture), _LAYERS[architecture]
    writer.add_context_length(context_length)
    writer.add_embedding_length(_WIDTH)
    writer.add_block_count(len(layers))
    writer.add_feed_forward_length(_HIDDEN)
    writer.add_head_count(2)
    writer.add_head_count_kv([0, 2] if architecture == "lfm2" else 2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(32)
    if architecture == "gemma2":
        writer.add_sliding_window(6)
    writer.add_shortconv_l_cache(3)
    writer.add_ssm_conv_kernel(4)
    writer.add_ssm_inner_size(_HIDDEN)
    writer.add_ssm_state_size(_STATE)
    writer.add_ssm_time_step_rank(_STATE)
    if chat_template:
        writer.add_chat_template(chat_template)

    shapes = {"token_embd.weight": (len(NAMES), _WIDTH)}
    if architecture == "llama":
        shapes["output.weight"] = (len(NAMES), _WIDTH)
    shapes["token_embd_norm.weight" if architecture == "lfm2" else "output_norm.weight"] = _VECTOR
    for number, layer in enumerate(layers):
        shapes |= {
            f"blk.{number}.{name}": shape for name, shape in ({"attn_norm.weight": _VECTOR} | layer).items()
        }
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = rng.normal(0, 0.3, shape).astype(np.float32)
        writer.add_tensor(name, -abs(weights) if name.endswith("ssm_a") else weights)
    kind = gguf.TokenType
    kinds = [kind.UNKNOWN, *[kind.CONTROL] * 3, *[kind.BYTE] * len(BYTES), *[kind.NORMAL] * len(PIECES)]
    write_vocabulary(writer, NAMES, kinds)
    return str(path)
