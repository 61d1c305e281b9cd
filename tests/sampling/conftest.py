import numpy as np
import pytest
import torch

from constrained.sampling import arguments


@pytest.fixture(params=["numpy", "torch", "device code", "cuda"])
def put(request, monkeypatch):
    """Turns numbers into logits. "device code" sends CPU tensors the way that a GPU's go."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    if request.param == "device code":
        monkeypatch.setattr(arguments, "_stays_on_device", lambda tensor: True)
    if request.param == "numpy":
        return lambda values: np.array(values, np.float32)
    device = "cuda" if request.param == "cuda" else "cpu"
    return lambda values: torch.tensor(np.array(values, np.float32), device=device)


@pytest.fixture
def distribution(put):
    def probabilities(sampler, logits, *arguments, **options):
        result = sampler.probabilities(put(logits), *arguments, **options)
        return np.array(result.cpu().numpy() if torch.is_tensor(result) else result, np.float64)

    return probabilities
