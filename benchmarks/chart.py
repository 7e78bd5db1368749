"""Draw the kernel times of yardstick runs. Needs Matplotlib.

python chart.py regular.json irregular.json --output ../docs/kernel-times.svg
"""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

ROW = "time / twin+restrict: "
COLOURS = ["#1f6fb2", "#b8bcc2", "#d9a441"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path, help="what yardstick.py wrote with --json")
    parser.add_argument("--output", required=True)
    options = parser.parse_args()
    ratios: dict[str, dict[str, float]] = {}
    for table in options.tables:
        for module, rows in json.loads(table.read_text()).items():
            kernels = {row.removeprefix(ROW): value for row, value in rows.items() if row.startswith(ROW)}
            del kernels["(geomean)"]
            ratios.setdefault(module, {}).update(kernels)

    plt.rcParams.update({"svg.fonttype": "none", "font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    names = list(next(iter(ratios.values())))
    figure, axes = plt.subplots(figsize=(7.5, 0.34 * len(names) + 0.8), layout="constrained")
    height = 0.8 / len(ratios)
    for index, (module, values) in enumerate(ratios.items()):
        places = [row + index * height for row in range(len(names))]
        bars = axes.barh(places, [values[name] for name in names], height, label=module, color=COLOURS[index])
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8, linestyle=":")
    axes.set_yticks([row + 0.4 - height / 2 for row in range(len(names))], names)
    axes.set_ylim(len(names), -0.6)
    axes.set_xlabel("kernel time ÷ CUDA C++ with __restrict__ (shorter is faster)")
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(options.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
