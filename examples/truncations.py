"""Plot what each truncation keeps of a model's next tokens, where it is sure and where it is not.

python examples/truncations.py [truncations.png]
"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure
from transformers import AutoModelForCausalLM, AutoTokenizer

from constrained import Sampler

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Water boils at one hundred degrees", "She opened the door and saw a"]
SHOWN = 24
TRUNCATIONS = [
    {"top_k": 10},
    {"top_p": 0.8},
    {"min_p": 0.1},
    {"top_a": 0.5},
    {"top_n_sigma": 1},
    {"tfs": 0.9},
    {"typical": 0.3},
    {"epsilon": 0.01},
    {"eta": 0.01},
    {"top_h": 0.5},
    {"mirostat_tau": 3},
    {"xtc_probability": 1, "xtc_threshold": 0.02},
    {"entmax_alpha": 1.5},
]


def plot(bars, grid, prompt, logits, tokenizer):
    likeliest = np.argsort(-logits)[:SHOWN]
    kept = np.array([Sampler(**settings).probabilities(logits) > 0 for settings in TRUNCATIONS])
    bars.set_title(f"{prompt} …")
    bars.bar(range(SHOWN), Sampler().probabilities(logits)[likeliest], color="0.45")
    grid.imshow(kept[:, likeliest], cmap="Blues", vmin=0, vmax=1.4, aspect="auto")
    names = [repr(tokenizer.decode([token]))[1:-1] for token in likeliest]
    grid.set_xticks(range(SHOWN), names, rotation=90, parse_math=False)
    grid.set_yticks([])
    grid.hlines(np.arange(len(TRUNCATIONS)) + 0.5, -0.5, SHOWN - 0.5, color="white", linewidth=3)
    for row, count in enumerate(kept.sum(axis=1)):
        grid.text(SHOWN, row, f"{count:,}", va="center")


def main():
    path = sys.argv[1] if len(sys.argv) > 1 else "truncations.png"
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    figure = Figure(figsize=(13, 6), layout="constrained")
    bars, grids = figure.subplots(2, len(PROMPTS), sharex="col", height_ratios=[1, 3])
    for column, prompt in enumerate(PROMPTS):
        with torch.no_grad():
            logits = model(**tokenizer(prompt, return_tensors="pt")).logits[0, -1].numpy()
        plot(bars[column], grids[column], prompt, logits, tokenizer)
    labels = [", ".join(f"{name}={value}" for name, value in settings.items()) for settings in TRUNCATIONS]
    grids[0].set_yticks(range(len(labels)), labels)
    bars[0].set_ylabel("probability")
    figure.supxlabel(f"Blue: kept, of the {SHOWN} likeliest tokens. Numbers: kept, of all {len(logits):,}.")
    figure.savefig(path, dpi=90)
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
