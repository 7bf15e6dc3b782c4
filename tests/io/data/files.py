import csv
import datetime
import io
import random

import xlsxwriter
import xlwt

from maxmargin import load_data
from tests.oracles import dense


def read(folder, content, name="data.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    X, y = load_data(folder / name, **options)
    return dense(X).tolist(), y.tolist()


def csv_text(rows, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(rows)
    return out.getvalue()


def workbook(hidden=(), **sheets):
    """An .xlsx with these rows on each sheet. None is an empty cell."""
    out, options = io.BytesIO(), {"default_date_format": "dd/mm/yyyy hh:mm", "in_memory": True}
    with xlsxwriter.Workbook(out, options | {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
    return out.getvalue()


def old_workbook(rows):
    out, book = io.BytesIO(), xlwt.Workbook()
    sheet, as_date = book.add_sheet("one"), xlwt.easyxf(num_format_str="M/D/YY h:mm")
    for number, row in enumerate(rows):
        for place, value in enumerate(row):
            style = [as_date] * isinstance(value, datetime.date)
            sheet.write(number, place, value, *style)
    book.save(out)
    return out.getvalue()


def sentiments(rows, seed=0):
    """Made-up reviews, of which about one in ten has a misleading word, and their labels."""
    chance = random.Random(seed)
    telling = {
        "good": ["great", "lovely", "superb", "moving", "clever", "charming"],
        "bad": ["awful", "dull", "clumsy", "tedious", "weak", "tiresome"],
    }
    others = ["the", "film", "plot", "was", "and", "a", "really", "cast", "it's", "of", "café"]
    labels, texts = [chance.choice([*telling]) for _ in range(rows)], []
    for label in labels:
        words = chance.sample(others, 6) + chance.sample(telling[label], 1)
        words += chance.sample(telling[chance.choice([*telling])], chance.random() < 0.2)
        chance.shuffle(words)
        texts.append(" ".join(words).capitalize() + chance.choice([".", "!", ", I think."]))
    return texts, labels
