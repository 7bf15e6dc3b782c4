from maxmargin import load_data


def read(folder, content, name="data.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    X, y = load_data(folder / name, **options)
    return X.tolist(), y.tolist()
