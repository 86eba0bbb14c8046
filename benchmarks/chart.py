"""Speed against the peers, as one chart"""

import json
from pathlib import Path

FOLDER = Path("build")
_SPEEDS = FOLDER / "speeds.json"
GROUPS = ("one cut", "many labels", "other jobs", "small models")


def _recorded():
    return json.loads(_SPEEDS.read_text()) if _SPEEDS.exists() else {}


def record(group, name, peer, speed):
    """Keep the latest figure for the chart, and return it as a cell of a table."""
    FOLDER.mkdir(exist_ok=True)
    _SPEEDS.write_text(json.dumps(_recorded() | {f"{name} ({peer})": [group, speed]}))
    return f"{speed:.1f}×" if speed >= 0.3 else f"{speed:.2f}×"


def run(_problems):
    from matplotlib.figure import Figure

    bars = sorted(_recorded().items(), key=lambda item: (GROUPS.index(item[1][0]), -item[1][1]))
    if not bars:
        print("No suite has recorded a speed yet.")
        return
    figure = Figure(figsize=(8, 1.2 + 0.21 * len(bars)), dpi=100, layout="constrained")
    axes = figure.subplots()
    for group in GROUPS:
        if members := [(name, speed) for name, (own, speed) in bars if own == group]:
            names, speeds = zip(*members, strict=True)
            drawn = axes.barh(names, [speed - 1 for speed in speeds], left=1, label=group)
            axes.bar_label(drawn, [f"{speed:.2g}×" for speed in speeds], padding=3, fontsize=8)
    ticks = [0.1, 0.3, 1, 3, 10, 30]
    axes.set(
        xscale="log",
        xlim=(0.008, 30),
        ylim=(len(bars) - 0.4, -0.6),
        xlabel="times as fast as the peer, on one thread",
    )
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(GROUPS), frameon=False)
    figure.savefig(FOLDER / "speed.png")
    print(f"\nWrote {FOLDER / 'speed.png'}")
