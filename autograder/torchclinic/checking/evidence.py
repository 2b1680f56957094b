"""What a diagnosis shows. Each kind renders as plain text and as HTML."""

import base64
import html
import io
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import torch

from torchclinic.markup import BLUE, GREY, MONO, RED, inline, paragraph, tint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS, MAX_COLUMNS = 6, 8


class Evidence(Protocol):
    def text(self) -> str: ...
    def html(self) -> str: ...


def show(value: Any, digits: int = 4) -> str:
    """A value as evidence prints it: short floats, plain shapes."""
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().tolist()
    if isinstance(value, float):
        return f"{value + 0.0:.{digits}g}"
    if isinstance(value, list):
        more = ", …" if len(value) > 12 else ""
        return f"[{', '.join(show(item, digits) for item in value[:12])}{more}]"
    return str(tuple(value) if isinstance(value, torch.Size) else value)


class Table:
    """Labelled rows of values: `Table({"expected": [2, 2], "yours": [2, 4]}, header=[...])`.

    A list is spread over columns. Anything else, a shape included, fills one cell.
    """

    def __init__(self, rows: Mapping[str, Any], header: Sequence[object] = ()) -> None:
        self.has_header = bool(header)
        self.rows = [["", *map(str, header)]] if header else []
        for label, values in rows.items():
            self.rows.append([label, *map(show, values if isinstance(values, list) else [values])])

    def text(self) -> str:
        columns = itertools.zip_longest(*self.rows, fillvalue="")
        widths = [max(map(len, column)) for column in columns]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in self.rows)

    def html(self) -> str:
        lines = []
        for r, row in enumerate(self.rows):
            cells = ""
            for c, cell in enumerate(row):
                look = "opacity:0.8" if c == 0 or (r == 0 and self.has_header) else MONO
                cells += f'<td style="padding:2px 10px;text-align:left;{look}">{inline(cell)}</td>'
            rule = f"border-bottom:1px solid {tint(GREY, 0.25)}"
            lines.append(f'<tr style="background:none;{rule}">{cells}</tr>')
        return f'<table style="margin:6px 0;font-size:1em;color:inherit">{"".join(lines)}</table>'


class _Grid:
    """A window on a tensor's last two dimensions, placed so that it shows the index `focus`."""

    def __init__(
        self, label: str, tensor: torch.Tensor, focus: Sequence[int], wrong: torch.Tensor | None
    ) -> None:
        self.caption = f"{label} {tuple(tensor.shape)}" if tensor.ndim else label
        self.values: list[list[Any]] = []
        self.wrong: list[list[bool]] = []
        if tensor.numel() == 0:
            return
        window: list[int | slice] = list(focus[:-2])
        limits = (MAX_ROWS, MAX_COLUMNS)[max(0, 2 - tensor.ndim) :]
        for size, at, limit in zip(tensor.shape[-2:], focus[-2:], limits, strict=True):
            start = 0 if at < limit else min(at, size - limit)
            window.append(slice(None) if size <= limit else slice(start, start + limit))
        if any(part != slice(None) for part in window):
            self.caption += f" at [{', '.join(map(_index_text, window))}]"
        wrong = torch.zeros(tensor.shape, dtype=torch.bool) if wrong is None else wrong
        self.values = torch.atleast_2d(tensor[tuple(window)]).tolist()
        self.wrong = torch.atleast_2d(wrong[tuple(window)]).tolist()

    def lines(self, digits: int) -> list[str]:
        cells = [
            [show(value, digits) + ("*" if bad else " ") for value, bad in zip(*row, strict=True)]
            for row in zip(self.values, self.wrong, strict=True)
        ]
        width = max((len(cell) for row in cells for cell in row), default=0)
        return [self.caption, *(" ".join(cell.rjust(width) for cell in row) for row in cells)]

    def html(self, digits: int) -> str:
        largest = max((_size(value) for row in self.values for value in row), default=0) or 1
        rows = ""
        for values, marks in zip(self.values, self.wrong, strict=True):
            cells = ""
            for value, bad in zip(values, marks, strict=True):
                fill = tint(BLUE, 0.05 + 0.35 * _size(value) / largest)
                edge = f"2px solid {tint(RED, 1) if bad else 'transparent'}"
                style = f"{MONO};padding:3px 6px;text-align:right;background:{fill};border:{edge}"
                cells += f'<td style="{style}">{show(value, digits)}</td>'
            rows += f'<tr style="background:none">{cells}</tr>'
        style = (
            "margin:0;border-collapse:separate;border-spacing:2px;font-size:0.95em;color:inherit"
        )
        caption = paragraph(self.caption, "margin:2px 0;opacity:0.8")
        return f'<div>{caption}<table style="{style}">{rows}</table></div>'


def _index_text(part: int | slice) -> str:
    if isinstance(part, int):
        return str(part)
    return ":" if part.start is None else f"{part.start}:{part.stop}"


def _size(value: complex) -> float:
    return abs(value) if math.isfinite(abs(value)) else 0.0


class Grids:
    """Tensors side by side. `wrong` marks entries of the last one, and large ones show a mark."""

    def __init__(
        self,
        tensors: Mapping[str, torch.Tensor],
        wrong: torch.Tensor | None = None,
        digits: int = 3,
    ) -> None:
        self.digits = digits
        self.marked = wrong is not None and bool(wrong.any())
        self.grids = []
        for position, (label, tensor) in enumerate(tensors.items(), 1):
            focus = [0] * tensor.ndim
            if self.marked and wrong is not None and wrong.shape == tensor.shape:
                focus = wrong.nonzero()[0].tolist()
            marks = wrong if position == len(tensors) else None
            self.grids.append(_Grid(label, tensor.detach().cpu().to_dense(), focus, marks))

    def text(self) -> str:
        blocks = [grid.lines(self.digits) for grid in self.grids]
        widths = [max(map(len, block)) + 3 for block in blocks]
        if sum(widths) > 96:
            lines = [line for block in blocks for line in block]
        else:
            rows = itertools.zip_longest(*blocks, fillvalue="")
            lines = ["".join(map(str.ljust, row, widths)) for row in rows]
        lines += ["* differs from the expected value"] * self.marked
        return "\n".join(line.rstrip() for line in lines)

    def html(self) -> str:
        style = "display:flex;flex-wrap:wrap;gap:8px 24px;margin:8px 0"
        grids = "".join(grid.html(self.digits) for grid in self.grids)
        key = paragraph("Red outlines differ from the expected value.", "opacity:0.8")
        return f'<div style="{style}">{grids}</div>{key * self.marked}'


def compare(
    expected: torch.Tensor,
    yours: torch.Tensor,
    *,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    **inputs: torch.Tensor,
) -> Grids:
    """Any named inputs, then expected beside yours, with the entries that differ marked."""
    wrong, digits = None, 3
    if expected.shape == yours.shape:
        a, b = (tensor.detach().cpu().to_dense().to(torch.cdouble) for tensor in (yours, expected))
        wrong = ~torch.isclose(a, b, rtol=rtol, atol=atol, equal_nan=True)
        if wrong.any() and torch.allclose(a, b, rtol=1e-2, atol=0):
            digits = 7  # or the two would print alike
    return Grids({**inputs, "expected": expected, "yours": yours}, wrong, digits)


class Picture:
    """A matplotlib figure, and the same evidence in words for plain text."""

    def __init__(self, figure: "Figure", words: str) -> None:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=90, facecolor="white", bbox_inches="tight")
        self.png = buffer.getvalue()
        self.words = words

    def text(self) -> str:
        return self.words

    def html(self) -> str:
        source = f"data:image/png;base64,{base64.b64encode(self.png).decode()}"
        return f'<img src="{source}" alt="{html.escape(self.words)}" style="max-width:100%">'


def listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names[:5]) + ", …" * (len(names) > 5)
