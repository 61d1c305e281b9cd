"""Draws the results of `side_by_side.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

MEASURES = {
    "first p50 µs": "compile and first mask, median",
    "cold p50 µs": "first-pass step, median",
    "cold mean µs": "first-pass step, mean",
    "warm mean µs": "second-pass step, mean",
}


def draw(results: dict[str, dict[str, float]], path: Path) -> None:
    """A panel for each measure, with a bar for each engine. The first engine's stands out."""
    figure, panels = plt.subplots(1, len(MEASURES), figsize=(11, 2.2), sharey=True, layout="constrained")
    for panel, (label, title) in zip(panels, MEASURES.items(), strict=True):
        times = [row[label] for row in results.values()]
        bars = panel.barh(list(results), times, color=["#1f6fb4"] + ["#aab2ba"] * (len(times) - 1))
        panel.bar_label(bars, [f"{time:,.1f}" if time < 100 else f"{time:,.0f}" for time in times], padding=3)
        panel.set(xlim=(0, 1.35 * max(times)), xticks=[], xlabel="µs")
        panel.set_title(title, fontsize=10)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
