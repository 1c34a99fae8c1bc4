"""Tables of points as text: CSV and XYZ files, as programs and spreadsheets save them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from pointsec_ros.clouds.cloud import UNREAD, Cloud, check_limits, records_of
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

Row = tuple[int, list[str]]  # a line's number, and its cells

_AXES = ("x", "y", "z")
_MOST_TITLE_LINES, _MOST_COLUMNS, _LONGEST_LINE, _ROWS_AT_ONCE = 100, 256, 1 << 16, 1 << 12
_DELIMITERS = (";", "\t", "|", " ", ",")  # the comma is last, as it may be the decimal mark
_COMMENT = ("#", "//")
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_IN_A_METRE = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "ft": 1 / 0.3048}
_AXIS_NAMES = {
    **{
        form.format(a): a for a in _AXES for form in ("{}", "{}1", "pos{}", "position{}", "point{}")
    },
    **{f"points{form}{n}": a for n, a in enumerate(_AXES) for form in ("", "mxyz")},  # ParaView's
    **dict(zip(("easting", "northing", "elevation"), _AXES, strict=True)),
}
_UNIT = re.compile(r"[(\[]([^(\[]{1,20})[)\]]$|[_ /](m|cm|mm|ft)$")
_MISSING = ("", "na", "n/a", "#n/a", "null")


@dataclass(frozen=True)
class _Table:
    delimiter: str
    start: int  # lines before the first point
    names: list[str]
    scales: dict[str, float]  # how many of each axis's unit make a metre
    has_header: bool


def holds_points(path: Path) -> bool:
    """Whether it begins like a table of points."""
    with suppress(CloudError, csv.Error, OSError), _lines(path) as lines:
        return bool(_find_table(list(islice(lines, _MOST_TITLE_LINES))))
    return False


def read(path: Path, header: Header) -> Cloud:
    with _lines(path) as lines:
        top = list(islice(lines, _MOST_TITLE_LINES))
        table = _find_table(top)
        rows = _rows(chain(top[table.start :], lines), table.delimiter, table.start)
        columns = _read_columns(rows, table)
    first = columns[table.names[0]] if not table.has_header else np.empty(0)
    if len(table.names) > 3 and len(first) > 2 and (np.diff(first) == 1).all():
        raise CloudError("its first column counts the rows: add a header that names x, y and z")
    unread = [f"the column {name!r}" for name in table.names if name not in columns]
    if sum(bool(line.strip()) for line in top[: table.start]) > table.has_header:
        unread.append("the lines above its points")
    xyz = _narrowed(np.stack([columns.pop(axis) / table.scales[axis] for axis in _AXES]))
    kept = dict(zip(_AXES, xyz, strict=True)) | {n: _narrowed(c) for n, c in columns.items()}
    notes = {UNREAD: ", ".join(unread)} if unread else {}
    return Cloud.from_records(header, records_of(kept, xyz.shape[1:]), notes)


def write(path: Path, cloud: Cloud) -> None:
    records, columns = cloud.to_records().ravel(), {}
    for name in records.dtype.names or ():
        title = f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name  # no formula
        if records[name].ndim == 1:
            columns[title] = records[name]
        else:
            columns |= {f"{title}_{index}": part for index, part in enumerate(records[name].T)}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(map(str, column) for column in columns.values()), strict=True))


@contextmanager
def _lines(path: Path) -> Iterator[Iterator[str]]:
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))  # UTF-8, 16 or 32, marked or not
    with path.open(encoding=encoding, errors="replace") as text:
        yield _bounded(text)


def _bounded(text: TextIO) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise CloudError(f"a line is over the limit of {_LONGEST_LINE} characters")
        yield line.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")


def _rows(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    """Without comments, empty rows, and the empty cells that end a row."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip(" \t\x1a"):
            cells.pop()
        if cells and not cells[0].startswith(_COMMENT):
            yield skipped + reader.line_num, cells


def _cells(line: str, delimiter: str) -> list[str]:
    cells = [cell.strip() for _, cells in _rows([line], delimiter, 0) for cell in cells]
    return cells[: _MOST_COLUMNS + 1]


def _find_table(top: list[str]) -> _Table:
    """It starts below the line that names x, y and z, or else at the first line of numbers."""
    for index, line in enumerate(top):
        for delimiter in sorted(_DELIMITERS, key=" ".__eq__):  # a name may hold a space
            if table := _headed(_cells(line.lstrip("#/ "), delimiter), delimiter, index + 1):
                return table
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            if len(cells) >= 3 and all(map(_NUMBER.fullmatch, cells[:3])):
                _refuse_unknown_header(top[:index], delimiter, len(cells))
                names = [*_AXES, *(f"column_{n}" for n in range(3, len(cells)))]
                names[3:] = ["intensity"] if len(names) == 4 else names[3:]
                return _Table(delimiter, index, names, dict.fromkeys(_AXES, 1.0), False)
    raise CloudError("it has no header that names x, y and z, and no line of three numbers")


def _refuse_unknown_header(above: list[str], delimiter: str, width: int) -> None:
    for number, cells in list(_rows(above, delimiter, 0))[-1:]:
        if len(cells) == width:
            raise CloudError(
                f"line {number}, {' '.join(cells)[:60]!r}, is neither a point "
                "nor a header that names x, y and z"
            )


def _headed(cells: list[str], delimiter: str, start: int) -> _Table | None:
    names, units = list[str](), dict[str, str]()
    for index, cell in enumerate(cells):
        name, *unit = _UNIT.split(cell.lower())
        axis = _AXIS_NAMES.get(re.sub(r"[\W_]", "", name))
        if axis and (axis not in units or name.strip() == axis):  # VeloView has both X and Points:0
            names = [f"column_{n}" if taken == axis else taken for n, taken in enumerate(names)]
            units[axis] = next(filter(None, unit), "m").strip()
            names.append(axis)
        else:
            free = cell and cell not in (*names, *_AXES)
            names.append(cell if free else f"column_{index}")
    if len(units) < 3:
        return None
    if unknown := sorted({*units.values()} - {*_IN_A_METRE}):
        raise CloudError(f"its unit {unknown[0][:20]!r} is none of {', '.join(_IN_A_METRE)}")
    return _Table(
        delimiter, start, names, {a: _IN_A_METRE[unit] for a, unit in units.items()}, True
    )


def _read_columns(rows: Iterator[Row], table: _Table) -> dict[str, NDArray[Any]]:
    """Those that hold numbers, in whole numbers where they can be."""
    width, count, marks = len(table.names), 0, set[str]()
    if width > _MOST_COLUMNS:
        raise CloudError(f"it is over the limit of {_MOST_COLUMNS} columns")
    parts: dict[str, list[NDArray[Any]]] = {name: [np.empty(0, np.int64)] for name in table.names}
    least = 1 + max(map(table.names.index, _AXES))
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        count += len(chunk)
        check_limits(count, 4 * count * width)
        for number, cells in chunk:
            if not least <= len(cells) <= width:
                raise CloudError(f"line {number} has {len(cells)} values where others have {width}")
            cells += [""] * (width - len(cells))
        columns = zip(*(cells for _, cells in chunk), strict=True)
        for name, column in zip(table.names, columns, strict=True):
            if name in _AXES:
                parts[name].append(_coordinates(column, chunk, marks))
            elif name in parts:
                try:
                    parts[name].append(_numbers(column))
                except ValueError:
                    del parts[name]
    return {name: np.concatenate(pieces) for name, pieces in parts.items()}


def _coordinates(column: Sequence[str], chunk: list[Row], marks: set[str]) -> NDArray[Any]:
    """`marks` gathers the decimal marks seen: with both, one would separate thousands."""
    joined = "".join(column)
    if len(seen := marks | {mark for mark in ".," if mark in joined}) < 2:
        with suppress(ValueError):
            values = _numbers(column)
            marks |= seen
            return values
    for (number, _), cell in zip(chunk, column, strict=True):
        marks |= {mark for mark in ".," if mark in cell}
        if len(marks) > 1:
            raise CloudError(
                f"line {number}, {cell[:30]!r}: the coordinates hold both '.' and ',': "
                "save them with one decimal mark and no thousands separator"
            )
        try:
            _numbers([cell])
        except ValueError:
            break
    raise CloudError(f"line {number} has {cell[:30]!r} for a coordinate, which is not a number")


def _numbers(column: Sequence[str]) -> NDArray[Any]:
    with suppress(ValueError, OverflowError):
        return np.fromiter(map(int, column), np.int64, len(column))
    with suppress(ValueError):
        return np.fromiter(map(float, column), float, len(column))
    plain = ("nan" if c.strip().lower() in _MISSING else c.replace(",", ".") for c in column)
    return np.fromiter(map(float, plain), float, len(column))


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """In 32 bits, which viewers expect, if that keeps every digit that was written."""
    narrow = values.astype(np.int32 if values.dtype.kind == "i" else np.float32)
    wide = narrow.astype(values.dtype)
    candidates = chain([wide], (wide.round(decimals) for decimals in range(7)))
    return narrow if any(np.array_equal(c, values, equal_nan=True) for c in candidates) else values
