"""Turns the benchmark's JSON into Markdown tables and an SVG chart."""

import math
from typing import Any

Results = dict[str, Any]

LABELS = {"vmagent": "vmagent", "forward": "weir forwarding", "rollup": "weir rolling up"}
COLORS = {"vmagent": "#8c959f", "forward": "#0969da", "rollup": "#1a7f37"}


def _number(value: float) -> str:
    """Three significant digits, which is all that a benchmark has."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def _times(ratio: float) -> str:
    """Rounded down, so that no ratio is overstated."""
    return f"{math.floor(ratio * 10) / 10:.1f}×"


def _by_workload(results: Results) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for cell in results.get("table", {}).get("cells", []):
        rows.setdefault(cell["workload"], {})[cell["contender"]] = cell
    return rows


def _table_cell(row: dict[str, Any], contender: str) -> str:
    if contender not in row:
        return ""
    cell = row[contender]
    text = _number(cell["median"])
    if contender in ("forward", "rollup") and "vmagent" in row:
        ratio = cell["median"] / row["vmagent"]["median"]
        text += f" (**{_times(ratio)}**)"
    return text


def _figure_row(figure: dict[str, Any]) -> list[str]:
    return [figure["what"], f"{_number(figure['value'])} {figure['unit']}".strip()]


def _markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def markdown(results: Results) -> str:
    parts = []
    if table := _by_workload(results):
        columns = LABELS | {"nginx": "nginx, only answering"}
        rows = [
            [f"`{name}`", *(_table_cell(row, c) for c in columns)] for name, row in table.items()
        ]
        parts += [
            "Lines per CPU-second:",
            _markdown_table(["Workload", *columns.values()], rows),
        ]
    if figures := [figure for part in results.values() for figure in part.get("figures", [])]:
        parts += [_markdown_table(["Figure", "Measured"], [*map(_figure_row, figures)])]
    parts += sorted({f"Measured with {part['setting']}." for part in results.values()})
    return "\n\n".join(parts) + "\n"


def chart(results: Results) -> str | None:
    """Bars as multiples of vmagent's rate, so that all workloads share one scale."""
    table = {name: row for name, row in _by_workload(results).items() if "vmagent" in row}
    bars = [
        (
            name,
            contender,
            row[contender]["median"],
            row[contender]["median"] / row["vmagent"]["median"],
        )
        for name, row in table.items()
        for contender in LABELS
        if contender in row
    ]
    if not bars:
        return None
    width, left, longest_bar = 760, 120, 490
    scale = longest_bar / max(ratio for *_, ratio in bars)
    shapes = ['<text x="20" y="30" font-size="16" font-weight="600">Lines per CPU-second</text>']
    for index, (contender, label) in enumerate(LABELS.items()):
        x = left + 160 * index
        shapes += [
            f'<rect x="{x}" y="46" width="12" height="12" fill="{COLORS[contender]}"/>',
            f'<text x="{x + 18}" y="57">{label}</text>',
        ]
    y = 62
    for name, contender, rate, ratio in bars:
        if contender == "vmagent":
            y += 16
            shapes += [f'<text x="20" y="{y + 14}" font-weight="600">{name}</text>']
        caption = _number(rate) + ("" if contender == "vmagent" else f" ({_times(ratio)})")
        length = round(ratio * scale)
        shapes += [
            f'<rect x="{left}" y="{y}" width="{length}" height="18" fill="{COLORS[contender]}"/>',
            f'<text x="{left + length + 8}" y="{y + 14}">{caption}</text>',
        ]
        y += 22
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {y + 16}"'
            f' width="{width}" font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
