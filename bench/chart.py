"""Draws the leads as an SVG. It has its own background, so it reads on any page, and it follows a dark theme."""

import math
from html import escape

from bench.leads import standings, times
from bench.results import Run
from bench.workloads import ENGINES

WIDTH, LEFT, RIGHT, TOP, ROW = 900, 375, 735, 62, 26
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 15px; font-weight: 600 }
.page { fill: #ffffff; stroke: #d1d9e0 } .grid { stroke: #d1d9e0 } .even, .target { stroke: #1f2328 }
.target { stroke-width: 2.5 } .quiet { fill: #59636e } .ahead { fill: #2f81f7 } .short { fill: #db7b12 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117; stroke: #3d444d } .grid { stroke: #3d444d }
  .even, .target { stroke: #f0f6fc } .quiet { fill: #9198a1 }
}
"""


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" class="{style}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{top}" y2="{bottom}" class="{style}"/>'


def bar(left: float, right: float, top: float, style: str) -> str:
    return f'<rect x="{left:.1f}" y="{top}" width="{max(right - left, 1):.1f}" height="14" class="{style}"/>'


def svg(run: Run) -> str:
    """Bars start at 1x on a logarithmic axis, so a loss points left and is as long as the same win."""
    rows = standings(run)
    marks = [value for row in rows for value in (row.lead, row.workload.lead) if value]
    low, high = math.floor(math.log2(min([*marks, 1]))), math.ceil(math.log2(max([*marks, 2])))
    bottom = TOP + ROW * len(rows)

    def x(ratio: float) -> float:
        return LEFT + (math.log2(ratio) - low) / (high - low) * (RIGHT - LEFT)

    title = "How many times faster bergy is than the fastest rival"
    parts = [text(16, 28, title, style="title")]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts.append(upright(x(ratio), TOP - 4, bottom, "even" if ratio == 1 else "grid"))
        parts.append(text(x(ratio), TOP - 10, f"{ratio:g}x" if ratio >= 1 else f"1/{1 / ratio:g}", "middle", "quiet"))
    for number, row in enumerate(rows):
        top = TOP + ROW * number
        parts.append(text(LEFT - 12, top + 17, row.workload.heading(run.scale), "end"))
        if row.lead and row.rival:
            style = "short" if row.lead < 1 or row.misses() else "ahead"
            parts.append(bar(x(min(row.lead, 1)), x(max(row.lead, 1)), top + 6, style))
            parts.append(text(RIGHT + 52, top + 17, times(row.lead), "end"))
            parts.append(text(RIGHT + 62, top + 17, ENGINES[row.rival.engine], style="quiet"))
        else:
            parts.append(text(RIGHT + 14, top + 17, "no lead measured", style="quiet"))
        if row.workload.lead:
            parts.append(upright(x(row.workload.lead), top + 2, top + 24, "target"))
    legend = bottom + 14
    parts += [bar(16, 30, legend, "ahead"), text(38, legend + 12, "Ahead, with any target met")]
    parts += [bar(250, 264, legend, "short"), text(272, legend + 12, "Behind, or short of the target")]
    parts += [upright(500, legend - 2, legend + 16, "target"), text(510, legend + 12, "Target")]
    height = legend + 30
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" class="page"/>',
    ]
    return "\n".join([*opening, *parts, "</svg>\n"])
