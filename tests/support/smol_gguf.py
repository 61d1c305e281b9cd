"""SmolLM2 as a GGUF file in Q8_0: `PYTHONPATH=tests python -m support.smol_gguf` prints its path."""

import json
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from support.hosts import SMOL

PATH = Path(__file__).parents[2] / "build" / "smollm2-135m-q8_0.gguf"


def smol_gguf():
    """It is converted on first use."""
    if not PATH.exists():
        PATH.parent.mkdir(exist_ok=True)
        folder = Path(snapshot_download(SMOL, allow_patterns=["*.json", "*.safetensors"]))
        _convert(folder, PATH.with_suffix(".part"))
        PATH.with_suffix(".part").rename(PATH)
    return PATH


def _convert(folder, path):
    config, tokenizer, settings = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer, head_width = (
        gguf.GGUFWriter(path, "llama"),
        config["hidden_size"] // config["num_attention_heads"],
    )
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids, special = tokenizer["model"]["vocab"], {added["id"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    kind = gguf.TokenType
    writer.add_token_types([kind.CONTROL if token in special else kind.NORMAL for token in range(len(ids))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])

    names, q8 = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"]),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights, own_name = tensor.float().numpy(), names.get_name(name, [".weight"])
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers halves.
            weights = (
                weights.reshape(-1, 2, head_width // 2, weights.shape[1])
                .swapaxes(1, 2)
                .reshape(weights.shape)
            )
        if weights.ndim == 1:
            writer.add_tensor(own_name, weights)
        else:
            writer.add_tensor(own_name, gguf.quantize(weights, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    print(smol_gguf())
