"""Writes rows as CSV, Parquet or xlsx."""

import csv
import io
import zipfile
from xml.sax.saxutils import escape

import arro3.io

from tests.support.datasets import format_json_lines

SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"


def write_parquet(rows):
    source = format_json_lines(rows).encode()
    output = io.BytesIO()
    schema = arro3.io.infer_json_schema(io.BytesIO(source))
    batches = arro3.io.read_json(io.BytesIO(source), schema)
    arro3.io.write_parquet(batches, output, compression="snappy")
    return output.getvalue()


def write_xlsx(**sheets):
    """Each sheet is a list of rows of values. A value such as `#NAME?` is a formula error."""
    output = io.BytesIO()
    sheet_elements = ""
    relationship_elements = ""
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, rows) in enumerate(sheets.items(), 1):
            sheet_elements += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
            relationship_elements += (
                f'<Relationship Id="r{number}" Type="{RELATIONSHIPS}/worksheet" '
                f'Target="worksheets/sheet{number}.xml"/>'
            )
            data = "".join(format_row(*numbered_row) for numbered_row in enumerate(rows, 1))
            sheet = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/sheet{number}.xml", sheet)
        workbook = (
            f'<workbook xmlns:r="{RELATIONSHIPS}"><sheets>{sheet_elements}</sheets></workbook>'
        )
        archive.writestr("xl/workbook.xml", workbook)
        archive.writestr(
            "xl/_rels/workbook.xml.rels", f"<Relationships>{relationship_elements}</Relationships>"
        )
        root = (
            f'<Relationship Id="r" Type="{RELATIONSHIPS}/officeDocument" Target="xl/workbook.xml"/>'
        )
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
    return output.getvalue()


def format_row(number, values):
    cells = ""
    for letter, value in zip("ABCDEFGH", values, strict=False):
        if isinstance(value, int | float):
            cells += f'<c r="{letter}{number}"><v>{value}</v></c>'
        elif value and value.startswith("#"):
            cells += f'<c r="{letter}{number}" t="e"><v>{value}</v></c>'
        elif value:
            text = f'<is><t xml:space="preserve">{escape(value)}</t></is>'
            cells += f'<c r="{letter}{number}" t="inlineStr">{text}</c>'
    return f'<row r="{number}">{cells}</row>'


def format_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
