import importlib
import sys

import pytest

ADAPTERS = {
    "exllamav2": "exllamav2",
    "exllamav3": "exllamav3",
    "llama_cpp": "llama-cpp",
    "mlx": "mlx",
    "rwkv": "rwkv",
    "transformers": "hf",
    "vllm": "vllm",
}


@pytest.mark.parametrize(("host", "extra"), ADAPTERS.items())
def test_a_missing_host_names_its_extra(monkeypatch, host, extra):
    adapter = f"constrained.integrations.{host}"
    for name in [name for name in sys.modules if name == adapter or name.startswith(f"{host}.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, host, None)
    with pytest.raises(ImportError, match=f"needs the '{extra}' extra"):
        importlib.import_module(adapter)
