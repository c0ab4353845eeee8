"""python -m benchmarks.chart   Draws docs/performance.png from the table that follows it."""

import re

from matplotlib.figure import Figure

from benchmarks.tables import ROOT

PAGE = ROOT / "docs" / "performance.md"


def main():
    table = re.search(r"(\|.*\n)+", PAGE.read_text().partition("(performance.png)")[2])[0]
    rows = re.findall(r"^\| ([^|]+) \| ([\d.]+)[^|]*\| ([\d.]+) ", table, re.MULTILINE)
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for column, name, colour in [(1, "prepspark", "#1f6fb2"), (2, "MLlib", "#b8bec6")]:
        places = [at + (column - 1.5) * 0.38 for at in range(len(rows))]
        seconds = [float(row[column]) for row in rows]
        axes.bar_label(axes.barh(places, seconds, 0.36, label=name, color=colour), padding=3)
    axes.set_yticks(range(len(rows)), [row[0].replace("`", "") for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("seconds")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
