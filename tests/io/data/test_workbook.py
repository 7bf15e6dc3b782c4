import io
import re
import sys
import zipfile

import pytest
import python_calamine
import xlsxwriter

from maxmargin.io.data import workbook_size
from tests.io.data.files import old_workbook, read, workbook
from tests.io.data.test_table import KINDS, ROWS

TABLE = [["width", "height", "kind"], *([*row, KINDS[k]] for k, row in enumerate(ROWS))]


def rewritten(content, change):
    """With `change` applied to the XML of each sheet."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            text = old.read(name)
            new.writestr(name, change(text) if "worksheets/" in name else text)
    return out.getvalue()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("write", [lambda rows: workbook(one=rows), old_workbook])
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        TABLE[1:],
        [["Pets of 2024"], [], *TABLE],
        [["Pets"], ["Exported by", "Ann"], *TABLE],
        [[], [], *([None, None, *row] for row in TABLE)],
        [["Pets"], *([None, *row] for row in TABLE)],
        [*TABLE[:3], [], *TABLE[3:], [], [11.75, 1206.504, "Total"]],
        [[f" {cell} " for cell in row] for row in TABLE],
    ],
    ids=lambda rows: "",
)
def test_a_sheet_as_people_lay_it_out(rows, write, tmp_path):
    assert read(tmp_path, write(rows)) == (ROWS, KINDS)


def test_an_error_names_the_row_that_excel_shows(tmp_path):
    with pytest.raises(ValueError, match='row 8, column "height": "tall" is not a number'):
        read(tmp_path, workbook(one=[[], [], *TABLE, [1, "tall", "cat"]]))


def test_the_choice_of_a_sheet(tmp_path):
    other = [["a", "b"], [1, 2], [3, 4]]
    content = workbook(["Old"], Old=other, Empty=[], Notes=[["Read me"]], Pets=TABLE, More=other)
    with pytest.warns(UserWarning, match='Read the sheet "Pets"; --sheet names another: "Empty"'):
        assert read(tmp_path, content) == (ROWS, KINDS)
    for sheet in "more", "Old", 5, "1":
        assert read(tmp_path, content, sheet=sheet) == ([[1], [3]], [2, 4])
    for sheet, message in ("x", 'no sheet "x". Its sheets are "Old"'), (2, "no rows in its sheet"):
        with pytest.raises(ValueError, match=message):
            read(tmp_path, content, sheet=sheet)
    with pytest.raises(ValueError, match="is not a workbook"):
        read(tmp_path, "a,b\n1,2\n", sheet=1)


def test_a_formula_gives_its_stored_value(tmp_path):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["label", True, False])
        sheet.write_column(0, 0, ["a", 4])
        sheet.write_formula(2, 0, "=A2*2", None, 8)
    assert read(tmp_path, out.getvalue()) == ([[4], [8]], ["TRUE", "FALSE"])


def test_a_far_cell_is_refused_before_the_library_lays_out_the_sheet(tmp_path, monkeypatch):
    def with_far_cell(cell):
        row = b'<row r="1048576">' + cell + b"</row></sheetData>"
        return rewritten(workbook(one=TABLE), lambda text: text.replace(b"</sheetData>", row))

    assert read(tmp_path, with_far_cell(b'<c r="XFD1048576" s="0"/>')) == (ROWS, KINDS)
    for cell in b'<c r="AZ1048576"><v>1</v></c>', b"<c><v>1</v></c>" * 52:
        with pytest.raises(ValueError, match="reach row 1048576 and column 52, over the limit"):
            read(tmp_path, with_far_cell(cell))


def test_cells_need_no_address(tmp_path):
    content = rewritten(workbook(one=TABLE), lambda text: re.sub(rb' r="\w+"', b"", text))
    assert read(tmp_path, content) == (ROWS, KINDS)


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_size, "MAX_BYTES", 2**20)
    with pytest.raises(ValueError, match="its text is over the limit of 1 MiB"):
        read(tmp_path, workbook(one=[[k, "x" * 30_000] for k in range(40)]))
    monkeypatch.setattr(python_calamine, "CalamineWorkbook", None)
    with pytest.raises(ValueError, match="unpacks to 2 MiB, over a workbook's limit of 1 MiB"):
        read(tmp_path, rewritten(workbook(one=TABLE), lambda text: text + b" " * 2**21))


def test_a_damaged_workbook_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    content = workbook(one=TABLE)
    for damaged in content[:-200], rewritten(content, lambda text: text[:-300] + b"</x>"):
        with pytest.raises(ValueError, match="is a damaged workbook"):
            read(tmp_path, damaged)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ValueError, match="needs the extra excel"):
        read(tmp_path, content)
