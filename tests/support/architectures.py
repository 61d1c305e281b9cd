"""Tiny transformers models of any architecture, with random weights."""

import inspect
from functools import partial

import torch
import transformers
from support.batches import assert_plain_logits
from transformers.models.auto import modeling_auto

LOADERS = {
    "causal": (transformers.AutoModelForCausalLM, modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
    "seq2seq": (
        transformers.AutoModelForSeq2SeqLM,
        modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    ),
    "image-text": (
        transformers.AutoModelForImageTextToText,
        modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    ),
}
WINDOW = 10
"""Longer than the rows that a model is tried on when it is loaded, as real windows are."""
_SIZES = {
    300: "vocab_size vocab_size_per_layer_input decoder_vocab_size src_vocab_size tgt_vocab_size",
    128: "max_position_embeddings n_positions",
    32: """hidden_size d_model n_embd n_embed emb_dim embed_dim dim embedding_size word_embed_proj_dim
        attention_hidden_size lru_width intermediate_size ffn_dim d_ff d_inner dff ffn_hidden_size dim_ff
        encoder_ffn_dim decoder_ffn_dim moe_intermediate_size shared_expert_intermediate_size
        shared_intermediate_size intermediate_size_mlp expert_ffn_hidden_size out_hidden_size
        cross_attention_hidden_size""",
    64: "mamba_d_ssm",
    16: "head_dim d_kv d_head kv_channels mamba_d_head mamba_head_dim global_head_dim v_head_dim qk_head_dim",
    8: """rotary_dim qk_rope_head_dim qk_nope_head_dim kv_lora_rank q_lora_rank state_size mamba_d_state
        ssm_state_size linear_key_head_dim linear_value_head_dim chunk_size mamba_chunk_size
        hidden_size_per_layer_input linear_head_dim""",
    WINDOW: """sliding_window window_size attention_window_size attention_chunk_size index_topk
        keep_window_size""",
    4: """num_experts num_local_experts n_routed_experts moe_num_experts mamba_n_heads mamba_num_heads
        linear_num_value_heads linear_num_heads""",
    2: """num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers depth
        num_attention_heads n_head n_heads num_heads attention_heads num_key_value_heads linear_num_key_heads
        encoder_attention_heads decoder_attention_heads num_experts_per_tok moe_k moe_topk""",
    1: "n_group topk_group n_groups first_k_dense_replace bos_token_id decoder_start_token_id",
    0: "pad_token_id eos_token_id num_kv_shared_layers",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
_SET_IN_ANY_CASE = [
    "num_key_value_heads",
    "head_dim",
    "sliding_window",
    "num_experts_per_tok",
    "eos_token_id",
]
_CHANGES = {
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"], "n_mamba_heads": 2},
    "longt5": {"decoder_start_token_id": 0},
    "switch_transformers": {"decoder_start_token_id": 0},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "bamba": {"attn_layer_indices": [1]},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"]},
    "t5": {"decoder_start_token_id": 0},
    # In transformers 5.0 its own passes disagree past the window, which its real context never exceeds.
    "moshi": {"sliding_window": 128},
    "mamba2": {"num_heads": 4},
    "recurrent_gemma": {"num_hidden_layers": 3},
}


def tiny_model(kind, name, **changes):
    config = _shrunk(transformers.AutoConfig.for_model(name), _CHANGES.get(name, {}) | changes)
    loader = LOADERS[kind][0]
    with torch.device("meta"):
        if not changes and loader.from_config(config).num_parameters() > 5_000_000:
            raise ValueError("the config is still too large")
    torch.manual_seed(0)
    model = loader.from_config(config).float().eval()
    with torch.no_grad():  # The usual weights are so small that a token's context hardly counts.
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model


def _shrunk(config, changes):
    accepted = {name for base in type(config).__mro__ for name in inspect.signature(base.__init__).parameters}
    settings = {}
    for name, value in vars(config).items():
        if isinstance(value, transformers.PreTrainedConfig):
            settings[name] = _shrunk(value, {}).to_dict()
        elif name in _SIZE_OF and (type(value) is int or name in _SET_IN_ANY_CASE):
            settings[name] = _SIZE_OF[name]
        elif name.endswith("layer_types") and value:
            settings[name] = [value[0], next((kind for kind in value if kind != value[0]), value[0])]
    if config.model_type in ("qwen2_vl_text", "qwen2_5_vl_text"):
        settings["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
    if "qk_rope_head_dim" in settings:
        settings.pop("head_dim", None)
    return type(config)(**{name: value for name, value in settings.items() if name in accepted} | changes)


@torch.no_grad()
def plain_logits(model, prompt, output):
    if model.config.is_encoder_decoder:
        config = model.generation_config
        start = (
            config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
        )
        inputs = {"input_ids": [prompt], "decoder_input_ids": [[start, *output]]}
    else:
        inputs = {"input_ids": [prompt + output]}
    return model(**{name: torch.tensor(ids) for name, ids in inputs.items()}, use_cache=False).logits[0, -1]


def assert_exact(wrapped):
    """For a `TransformersModel`."""
    assert_plain_logits(wrapped.start(), partial(plain_logits, wrapped.model), is_ragged=wrapped.is_ragged)
