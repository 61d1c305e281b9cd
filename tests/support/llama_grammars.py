"""llama.cpp's own grammar parser and matcher as a judge of GBNF, over a vocabulary of single bytes."""

import ctypes
import math
import tempfile
from functools import cache
from pathlib import Path

import gguf
import llama_cpp

_SPECIAL = ["<unk>", "<s>", "</s>", "<think>"]
_END, THINK = 2, 3


def write_vocabulary(writer, names, kinds):
    writer.add_tokenizer_model("llama")
    writer.add_token_list(names)
    writer.add_token_scores([0.0] * len(names))
    writer.add_token_types(kinds)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(_END)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@cache
def _vocabulary():
    with tempfile.TemporaryDirectory() as folder:
        path, kind = Path(folder, "bytes.gguf"), gguf.TokenType
        names = [*_SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256))]
        kinds = [kind.UNKNOWN, *[kind.CONTROL] * 3, *[kind.BYTE] * 256]
        write_vocabulary(gguf.GGUFWriter(path, "llama"), names, kinds)
        options = llama_cpp.llama_model_default_params()
        options.vocab_only = True
        return llama_cpp.llama_model_get_vocab(llama_cpp.llama_model_load_from_file(bytes(path), options))


class LlamaGrammar:
    """Raises `ValueError` if llama.cpp refuses the grammar."""

    _start = None

    def __init__(self, gbnf):
        self._start = llama_cpp.llama_sampler_init_grammar(_vocabulary(), gbnf.encode(), b"root")
        if not self._start:
            raise ValueError(f"llama.cpp refuses this grammar:\n{gbnf}")

    def __del__(self):
        if self._start:
            llama_cpp.llama_sampler_free(self._start)

    def matches(self, *pieces):
        """Each piece is a text or the id of a special token."""
        tokens = []
        for piece in pieces:
            tokens += [piece] if isinstance(piece, int) else [len(_SPECIAL) + byte for byte in piece.encode()]
        sampler = llama_cpp.llama_sampler_clone(self._start)
        candidate = llama_cpp.llama_token_data()
        candidates = llama_cpp.llama_token_data_array(data=ctypes.pointer(candidate), size=1, selected=-1)
        try:
            for token in [*tokens, _END]:
                candidate.id, candidate.logit = token, 0.0
                llama_cpp.llama_sampler_apply(sampler, ctypes.byref(candidates))
                if candidate.logit == -math.inf:
                    return False
                llama_cpp.llama_sampler_accept(sampler, token)
            return True
        finally:
            llama_cpp.llama_sampler_free(sampler)
