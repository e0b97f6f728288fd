"""Prints paragraphs and tables that fit the width of the terminal."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from benchtask.reports.formatting import sanitize_text
from benchtask.reports.summary import Severity, Verdict

MAX_WIDTH = 100
INDENT = "  "
_COLUMN_SEPARATOR = "  "
_SEVERITY_STYLES = {
    Severity.SUCCESS: "bold green",
    Severity.FAILURE: "bold red",
    Severity.WARNING: "bold yellow",
    Severity.INFO: "bold",
}


class TerminalWriter:
    """Writes to standard output. No text is interpreted as markup or as a control sequence."""

    def __init__(self) -> None:
        self._console = Console()
        self._width = MAX_WIDTH
        if self._console.is_terminal:
            self._width = min(self._console.width, MAX_WIDTH)
        self._has_output = False

    def print_blank_line(self) -> None:
        """Print a blank line, unless it would be the first line."""
        if self._has_output:
            self._print_line(Text())

    def print_paragraph(
        self, text: str, *, prefix: str = "", prefix_style: str = "bold", indent: str = ""
    ) -> None:
        """Print `prefix` and `text`, wrapped with a hanging indent."""
        paragraph = Text.assemble((sanitize_text(prefix), prefix_style), sanitize_text(text))
        lines = paragraph.wrap(self._console, self._width - len(indent) - len(INDENT))
        for index, line in enumerate(lines):
            self._print_line(Text(indent if index == 0 else indent + INDENT) + line)

    def print_section(self, heading: str, lines: Sequence[str] = ()) -> None:
        self.print_blank_line()
        self.print_paragraph("", prefix=heading)
        for line in lines:
            self.print_paragraph(line, indent=INDENT)

    def print_verdict(self, verdict: Verdict) -> None:
        self.print_blank_line()
        style = _SEVERITY_STYLES[verdict.severity]
        self.print_paragraph(verdict.message, prefix=f"{verdict.headline}: ", prefix_style=style)

    def print_table(
        self,
        headers: Sequence[Sequence[str]],
        body: Sequence[Sequence[str]],
        left_aligned_indexes: Collection[int] = (),
    ) -> None:
        """Print a table, right-aligning the columns whose index is not in `left_aligned_indexes`.

        No cell is truncated. Columns that do not fit continue in another block below.
        """
        rows = [[sanitize_text(cell) for cell in row] for row in (*headers, *body)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for block_index, column_indexes in enumerate(_split_columns(widths, self._width)):
            if block_index > 0:
                self.print_blank_line()
            for row_index, row in enumerate(rows):
                cells = [
                    _pad_cell(row[index], widths[index], align_left=index in left_aligned_indexes)
                    for index in column_indexes
                ]
                style = "dim" if row_index < len(headers) else ""
                self._print_line(Text(_COLUMN_SEPARATOR.join(cells), style))

    def _print_line(self, line: Text) -> None:
        line.rstrip()
        self._console.print(line, soft_wrap=True)
        self._has_output = True


def _split_columns(widths: Sequence[int], max_width: int) -> list[list[int]]:
    """Split the column indexes into blocks that fit `max_width`. Each starts with column 0."""
    blocks = [[0]]
    for index in range(1, len(widths)):
        block = blocks[-1]
        used_width = sum(widths[column] + len(_COLUMN_SEPARATOR) for column in block)
        overflows = widths[index] > 0 and used_width + widths[index] > max_width
        if overflows and len(block) > 1:
            blocks.append([0, index])
        else:
            block.append(index)
    return blocks


def _pad_cell(cell: str, width: int, *, align_left: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return cell + padding if align_left else padding + cell
