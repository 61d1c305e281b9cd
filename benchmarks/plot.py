"""Print and draw the yardstick's JSON: `yardstick.py ... --json | python benchmarks/plot.py OUT.png`."""

import json
import sys

import matplotlib.pyplot as plt
from _data import print_table

MEASURES = {
    "first p50 us": "compile and first mask, median",
    "cold p50 us": "first-pass step, median",
    "cold mean us": "first-pass step, mean",
    "warm mean us": "second-pass step, mean",
}

results = json.load(sys.stdin)
labels = next(iter(results.values()))
print_table(
    ["", *results], [[label, *(f"{round(row[label], 1):,}" for row in results.values())] for label in labels]
)

figure, panels = plt.subplots(1, len(MEASURES), figsize=(11, 2.2), sharey=True, layout="constrained")
for panel, (label, title) in zip(panels, MEASURES.items(), strict=True):
    times = [row[label] for row in results.values()]
    bars = panel.barh(list(results), times, color=["#1f6fb4"] + ["#aab2ba"] * (len(times) - 1))
    panel.bar_label(bars, [f"{time:,.1f}" if time < 100 else f"{time:,.0f}" for time in times], padding=3)
    panel.set(xlim=(0, 1.35 * max(times)), xticks=[], xlabel="µs")
    panel.set_title(title, fontsize=10)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
panels[0].invert_yaxis()
figure.savefig(sys.argv[1], dpi=110)
