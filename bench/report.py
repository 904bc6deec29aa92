"""Markdown tables."""
from collections.abc import Iterable, Sequence

from bench.runner import US, Results

ABSENT = "–"
TARGET_COLUMNS = ["Ratio", "Must", "Goal"]


def figure(results: Results, contender: str, name: str = "rate") -> float | None:
    return results.get(contender, {}).get(name)


def cell(results: Results, contender: str, name: str = "rate") -> str:
    value = figure(results, contender, name)
    if value is None:
        return "**failed**" if contender in results else ABSENT
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def peer_figures(results: Results, name: str = "rate") -> list[float]:
    """Empty if a peer failed, since that one may have been the best."""
    peers = [figures for contender, figures in results.items() if contender != US]
    return [figures[name] for figures in peers] if all(peers) else []


def best_rate(results: Results) -> float | None:
    return max(peer_figures(results), default=None)


def divide(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def times(ratio: float | None) -> str:
    return ABSENT if ratio is None else f"{ratio:.2f}×"


def verdict(target: str, met: bool | None) -> str:
    return target if met is None else f"{target}: {'met' if met else '**missed**'}"


def against(ratio: float | None, must: float, goal: float | None = None) -> list[str]:
    """The cells under TARGET_COLUMNS."""
    return [times(ratio)] + [
        verdict(f"{target:g}×", None if ratio is None else ratio >= target) if target else ABSENT
        for target in (must, goal)]


def limit_row(title: str, results: Results, name: str, limit: float) -> list[str]:
    value = figure(results, US, name)
    return [title, cell(results, US, name),
            verdict(f"under {limit:g}", None if value is None else value < limit)]


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Leaves out the rows in which nothing was measured."""
    shown = [row for row in rows if row[1] != ABSENT]
    if shown:
        lines = [f"| {' | '.join(row)} |" for row in (columns, *shown)]
        lines.insert(1, "|---" + "|--:" * (len(columns) - 1) + "|")
        print(f"\n### {title}\n", *lines, sep="\n", flush=True)
