"""CSV tables of numbers over time, as programs, spreadsheets and people save them."""

import csv
import re
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from gp_control.arrays import Array
from gp_control.errors import FileError

MAX_BYTES = 4 * 10**9
MAX_LINE = 10**6  # characters
MAX_TITLE_LINES = 100
TIME_NAMES = ("time", "__time")  # The second is PlotJuggler's.
_HEADING = re.compile(r"(.*)[\[(]([^\[(\d]+2?)[\])]")
_CHUNK = 512  # rows


@dataclass(frozen=True)
class Table:
    """Some columns of a file. Their names are in lower case, without the unit."""

    path: Path
    columns: dict[str, Array]  # NaN where a cell is empty
    units: dict[str, str]  # As in `time [ms]` or `time (ms)`; empty if not stated
    lines: Array  # Each row's line in the file


def read_table(path: str | Path, wanted: Callable[[str], bool]) -> Table:
    """Read the columns whose names are `wanted`, from the first line with a time column on."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(f"{path} is larger than {MAX_BYTES // 10**9} GB, the limit for CSV.")
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return _read(path, _lines(path, file), wanted)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    except csv.Error as error:
        raise FileError(f"{path} is no valid CSV: {error}.") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise FileError(f"{path} has a line of over {MAX_LINE:,} characters, the limit.")
        yield line


def _read(path: Path, lines: Iterator[str], wanted: Callable[[str], bool]) -> Table:
    start, delimiter, headings = _header(path, lines)
    chosen = [index for index, (name, _) in enumerate(headings) if wanted(name)]
    names = [headings[index][0] for index in chosen]
    if twice := [name for name in names if names.count(name) > 1]:
        raise FileError(f"{path} has more than one column {twice[0]}.")
    blocks, marks = [], set()
    for row_lines, cells in _chunks(path, lines, start, delimiter, len(headings), chosen):
        text = "".join(cells)
        marks |= {mark for mark in ".," if mark in text}
        blocks.append(np.column_stack([row_lines, _numbers(path, row_lines, cells, names)]))
        if len(marks) > 1:
            raise FileError(
                f"{path} has both points and commas in its numbers, so 1,234 could mean two "
                "things. Use one decimal mark, and no thousands separator."
            )
    if not blocks:
        raise FileError(f"{path} has no numbers below its header on line {start}.")
    numbers, *columns = np.concatenate(blocks).T
    units = dict(headings[index] for index in chosen)
    return Table(path, dict(zip(names, columns, strict=True)), units, numbers)


def _chunks(
    path: Path, lines: Iterator[str], start: int, delimiter: str, width: int, chosen: list[int]
) -> Iterator[tuple[list[int], list[str]]]:
    """Some rows' line numbers, and their chosen cells in one list. Empty rows are left out."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    row_lines: list[int] = []
    cells: list[str] = []
    for row in reader:
        if len(row) > width and "".join(row[width:]).strip():
            raise FileError(
                f"{path}, line {start + reader.line_num}, has {len(row)} cells under {width} "
                "headings. With decimal commas, separate the cells by semicolons."
            )
        row += [""] * (width - len(row))
        ours = [row[index].strip() for index in chosen]
        if any(ours):
            row_lines.append(start + reader.line_num)
            cells += ours
        if len(row_lines) == _CHUNK:
            yield row_lines, cells
            row_lines, cells = [], []
    if row_lines:
        yield row_lines, cells


def _header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[tuple[str, str]]]:
    """The header's line number, its delimiter, and each column's name and unit."""
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), start=1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            headings = [_heading(cell) for cell in cells]
            names = [name for name, _ in headings]
            if any(name in TIME_NAMES for name in names) and any("/" in name for name in names):
                return number, delimiter, headings
    raise FileError(
        f"{path} has no header with the columns time and JOINT/position in its first "
        f"{MAX_TITLE_LINES} lines. It must be UTF-8 text, separated by commas, semicolons or tabs."
    )


def _heading(cell: str) -> tuple[str, str]:
    text = cell.strip().lower()
    match = _HEADING.fullmatch(text)
    return (match[1].strip(), match[2].strip()) if match else (text, "")


def _numbers(path: Path, row_lines: list[int], cells: list[str], names: list[str]) -> Array:
    """The cells as (rows, names)."""
    texts = (cell.replace(",", ".").replace("−", "-") or "nan" for cell in cells)
    values = array("d")
    try:
        values.extend(map(float, texts))
    except ValueError:
        row, column = divmod(len(values), len(names))
        raise FileError(
            f"{path}, line {row_lines[row]}: {names[column]} is {cells[len(values)][:40]!r}, "
            "which is no plain number such as -1234.5. Units belong in the header: time [ms]."
        ) from None
    return np.frombuffer(values).reshape(-1, len(names))
