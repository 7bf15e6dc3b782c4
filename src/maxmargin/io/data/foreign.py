"""The formats that people bring and that are not read, so that each is refused by its name."""

import re

from maxmargin._core.errors import InputError
from maxmargin.io.data.json_lines import AS_LINES
from maxmargin.io.streams import Source

_EXPORT = "Export its table as CSV or Parquet."
_UNPACK = "Unpack it first. Only gzip, bzip2 and xz are read as they are."
_SAVE = "Save its sheet as CSV or .xlsx."
_COPY = "Copy its table into a spreadsheet, and save that as CSV."

_BINARY = [
    (rb"\x93NUMPY", "one NumPy array", "Use numpy.savez, with arrays X and y."),
    (rb"MATLAB [0-9.]+ MAT-file", "a MATLAB file", _EXPORT),
    (rb"\x89HDF\r\n", "an HDF5 file", _EXPORT),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", _EXPORT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb".{8}DUCK.\0", "a DuckDB database", _EXPORT),
    (rb"\0\x01\0\0Standard (?:Jet|ACE) DB", "an Access database", _EXPORT),
    (rb"ARROW1\0|FEA1\0|\xff{4}..\0\0", "an Arrow or Feather file", _EXPORT),
    (rb"ORC[^\0]{0,200}[\0-\x08]", "an ORC file", _EXPORT),
    (rb"Obj\x01", "an Avro file", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]", "an R data file", "Export it with write.csv."),
    (rb"\$FL[23]@\(#\)", "an SPSS file", _EXPORT),
    (rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0", "a Stata file", _EXPORT),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "a SAS file", _EXPORT),
    (rb"%PDF-[0-9]", "a PDF document", _COPY),
    (rb"\{\\rtf", "an RTF document", _COPY),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "a picture", "Give a table of numbers or text."),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb".{257}ustar[\0 ][0 ]", "a tar archive", _UNPACK),
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "text in UTF-32", "Save it as UTF-8."),
]
_TEXT = [
    (r"(?i)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|table|meta|head|style)[\s>]", "HTML", _COPY),
    (r"<\?xml\s|<[\w:]+(?:\s[^>]*)?>\s*<[\w:]+[\s>/]", "XML", _EXPORT),
    (r'\[\s*[{\[]\s*["0-9\[-]|\{\s*\n\s*"|\[\s*\n', "JSON, but not JSON Lines", AS_LINES),
    (r'\[\s*(?:"[^"]*"|[-0-9.eE]+)\s*,[^\n]*\]\s*\n\[', "lines of JSON arrays", AS_LINES),
    (r"(?:---\s*\n)?(?:\w+:\s*\n\s*)?- \w+: .*\n +\w+: ", "YAML", _EXPORT),
    (r".*\|.*\n\|? *:?-{3,}:? *\|[-:| ]*\n", "a Markdown table", _COPY),
    (r"(?i)(?:--.*\n\s*)*(?:create table|insert into) \S+ ?(?:\(|values|if )", "SQL", _EXPORT),
    (r"%%MatrixMarket", "a Matrix Market file", "Save it and y with numpy.savez."),
]
_ZIPPED = {
    "xl/workbook.bin": ("a binary Excel workbook (.xlsb)", _SAVE),
    "meta-inf/manifest.xml": ("an OpenDocument file", _SAVE),
    "index/document.iwa": ("a Numbers or Pages document", _SAVE),
    "word/document.xml": ("a Word document", _COPY),
    "ppt/presentation.xml": ("a PowerPoint presentation", _COPY),
}


def refuse_foreign(source: Source, is_delimited: bool) -> None:
    """Text that the user says `is_delimited` may look like anything."""
    for magic, what, cure in _BINARY:
        if re.match(magic, source.head, re.DOTALL):
            raise InputError(f"{source.name} is {what}. {cure}")
    start = "\n".join(source.first_lines()[:50]).lstrip()[:4096]
    for pattern, what, cure in [] if is_delimited else _TEXT:
        if re.match(pattern, start):
            raise InputError(f"{source.name} is {what}. {cure}")


def refuse_foreign_zip(name: str, members: list[str]) -> None:
    """The names of the `members` are in lower case."""
    for member in _ZIPPED.keys() & members:
        what, cure = _ZIPPED[member]
        raise InputError(f"{name} is {what}. {cure}")
    if members and not any(member.endswith((".npy", "header.json")) for member in members):
        raise InputError(f"{name} is a zip archive. {_UNPACK}")
