"""Figures as Markdown tables and as JSON."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

Cell = str | float | None


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Cell]] = field(default_factory=list)

    def cells(self) -> list[list[str]]:
        """The names of the columns, then each row."""
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        return [columns, *([_text(row.get(name)) for name in columns] for row in self.rows)]

    def __str__(self) -> str:
        lines = self.cells()
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        rows = ("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
        return "\n".join([self.title, "", *rows, ""])


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return (
            f"{cell:.0f}"
            if abs(cell) >= 1000
            else f"{cell:.4g}"
            if abs(cell) >= 10
            else f"{cell:.3g}"
        )
    return "" if cell is None else str(cell)


def report(tables: Iterable[Table], json_file: Path | None) -> None:
    """Print each table as it comes."""
    figures = {}
    for table in tables:
        print(table, flush=True)
        figures[table.title] = table.rows
    if json_file:
        json_file.parent.mkdir(parents=True, exist_ok=True)
        json_file.write_text(json.dumps(figures, indent=1) + "\n")


def percent(part: float, whole: float = 1) -> float | None:
    return round(100 * float(part) / float(whole), 2) if whole else None


def spread(times: list[float]) -> dict[str, Cell]:
    return {"median": float(np.median(times)), "99th percentile": float(np.percentile(times, 99))}
