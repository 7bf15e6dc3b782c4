import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import maxmargin
from maxmargin import Multiclass, MultilabelSVM, RankSVM, SequenceSVM, StructuredSVM, load
from tests.cli.old.test_svmlight import assert_reported
from tests.oracles import DATA, blobs
from tests.structured.cases import COSTS, label_sets, sequences
from tests.structured.oracle import Classes, Tags, minimum, objective

GOLDEN = DATA.parent / "golden"
needs_golden = pytest.mark.skipif(not GOLDEN.is_dir(), reason="../shared/golden is absent")
X, Y = blobs(45, classes=3)
QID = np.arange(45) % 5


def write(name, X, y, qid=None, **options):
    dump_svmlight_file(X, y, name, zero_based=False, query_id=qid, **options)


def write_sequences(name):
    X, y = sequences()
    write(name, np.vstack(X), np.concatenate(y) + 1, np.arange(12).repeat([*map(len, y)]))
    return X, y


@needs_golden
@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("multiclass", 0.1),
        ("multiclass_large_c", 0.3),
        ("hmm", 0),
        ("hmm_no_transitions", 0),
        ("preference", 1e-3),
        ("transduction", 0.01),
    ],
)
def test_golden_cases(command, name, tolerance):
    case = next(c for c in json.loads((GOLDEN / "cases.json").read_text()) if c["name"] == name)
    data, expected = GOLDEN / case["data"], np.loadtxt(GOLDEN / f"{name}.predictions")
    status, out, _ = command(f"{case['learn']} {case['flags']} {data}.train model")
    assert status == 0
    for line in case["reported"]:
        # The originals' counts and lengths of cutting planes are their solver's own. Their
        # estimates for a ranking depend on the random signs that they give the pairs.
        if not re.search(
            r"difference|SV: \d+ $" + "|VCdim|XiAlpha" * ("-z" in case["flags"]), line
        ):
            assert_reported(line, out, 5e-3)
    for model, atol in ("model", tolerance), (GOLDEN / f"{name}.model", 1e-4):
        assert command(f"{case['classify']} {data}.test {model}")[0] == 0
        np.testing.assert_allclose(np.loadtxt("svm_predictions"), expected, atol=atol)
    ours, theirs = (Path(p).read_text().splitlines() for p in ("model", GOLDEN / f"{name}.model"))
    if case["learn"] != "svm_learn":
        assert [
            a for a, b in zip(ours[:-1], theirs, strict=False) if a != b and "docum" not in a
        ] == []
    if name == "transduction":
        ours, theirs = (
            np.loadtxt(Path(p).read_text().replace(":", " ").splitlines())
            for p in ("trans_predictions", GOLDEN / "trans_predictions")
        )
        np.testing.assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize("rescaling", ["slack", "margin"])
def test_multiclass_solves_its_problem_with_a_class_that_has_no_rows(command, rescaling):
    y = np.array([0, 1, 3])[Y]
    write("data", X, y + 1)
    command(f"svm_multiclass_learn -c 9 -e 1e-5 -w 4 -o {1 + (rescaling == 'margin')} data")
    model, problem = maxmargin.load("svm_struct_model"), (Classes(100 - 100 * np.eye(4)), X, y, 0.2)
    value = objective(*problem, model.coef_.ravel(), rescaling)
    assert value == pytest.approx(minimum(*problem, rescaling), rel=1e-6)
    wrong = np.sum(model.predict(X) != y + 1)
    assert (
        f"{wrong} incorrect, 45 total"
        in command("svm_multiclass_classify data svm_struct_model out")[1]
    )
    np.testing.assert_allclose(
        np.loadtxt("out"), np.c_[model.predict(X), X @ model.coef_.T], atol=1e-6
    )


def test_hmm_solves_its_problem_whatever_the_order_of_the_qids(command):
    X, y = write_sequences("data")
    lines = Path("data").read_text().splitlines(keepends=True)
    order = np.argsort(np.concatenate([np.arange(len(tags)) for tags in y]), kind="stable")
    Path("mixed").write_text("".join(lines[at] for at in order))
    assert "rows of one qid lie apart" in command("svm_hmm_learn -c 6 -e 1e-6 mixed model")[2]
    model, problem = maxmargin.load("model"), (Tags(3, 0.0), X, y, 0.5)
    w = np.concatenate([model.coef_.ravel(), np.zeros(3), model.transitions_.ravel()])
    assert objective(*problem, w) == pytest.approx(minimum(*problem), rel=1e-5)
    tags = np.concatenate(model.predict(X))
    command("svm_hmm_classify mixed model out")
    np.testing.assert_array_equal(np.loadtxt("out"), tags[order])
    Path("unseen").write_text("".join("9" + line[1:] for line in lines))
    assert "per word: 1.0000" in command("svm_hmm_classify unseen model out")[1]


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("svm_rank_learn -c 10", {"C": 2}),
        ("svm_rank_learn -c 10 -l 2", {"C": 2, "normalize": True}),
        ("svm_rank_learn -c 10 -t 2 -g 0.3", {"C": 2, "kernel": "rbf", "gamma": 0.3}),
        (
            "svm_learn -z p -c 2 -t 1 -d 2",
            {"C": 2, "kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1},
        ),
        ("svm_learn -z p", {}),
    ],
)
def test_ranking_commands_give_the_estimators_scores(command, line, settings):
    write("data", X, Y, QID)
    pairs = (QID[:, None] == QID) & (Y[:, None] > Y)
    default = {"C": np.linalg.norm(X[:, None] - X, axis=2)[pairs].mean() ** -2}
    scores = RankSVM(tol=1e-8, **default | settings).fit(X, Y, QID).predict(X)
    assert command(f"{line} -e 1e-7 data model")[0] == 0
    assert (
        Path("model")
        .read_text()
        .startswith(f"SVM-light Version V6.{'20' if 'rank' in line else '02'}\n")
    )
    out = command("svm_rank_classify data model out")[1]
    np.testing.assert_allclose(np.loadtxt("out"), scores, atol=2e-3)
    if line.startswith("svm_rank") and "kernel" not in settings:
        np.testing.assert_allclose(X @ load("model").coef_, scores, atol=2e-3)
    leads = (scores[:, None] - scores)[pairs]
    assert (
        np.sum(leads < -1e-2) <= int(re.search(r"pairs  : +(\d+)", out)[1]) <= np.sum(leads < 1e-2)
    )


def test_train_and_predict_cover_every_built_in_model(command):
    Xs, ys = write_sequences("tags")
    write("classes", X, Y, QID)
    write("sets", *label_sets(), multilabel=True)
    np.savetxt("costs", COSTS)
    table = np.c_[QID, X, Y]
    np.savetxt("table.csv", table, delimiter=",", header="query,a,b,c,d,grade", comments="")
    ranks = RankSVM().fit(X, Y, QID).predict(X)
    classes = StructuredSVM(Multiclass(COSTS), rescaling="slack").fit(X, Y).predict(X)
    tags = np.concatenate(SequenceSVM(3).fit(Xs, ys).predict(Xs)) + 1
    for data, flags, more, expected, summary in [
        ("classes", "multiclass --costs costs --rescaling slack", "", classes, "Accuracy"),
        ("tags", "sequence -C 3", "", tags, "Accuracy"),
        ("classes", "rank", "", ranks, "NDCG@10"),
        ("table.csv", "RankSVM", "--qid query", ranks, "Pairwise accuracy"),
    ]:
        assert command(f"train {data} -o model --model {flags} {more}")[0] == 0
        assert summary in command(f"predict model {data} -o out {more}")[2]
        np.testing.assert_allclose(np.loadtxt("out"), expected, atol=0.02)
    np.testing.assert_array_equal(maxmargin.load_data("classes", query_id=True)[2], QID)
    assert maxmargin.load_data("table.csv", query_id="query")[0].shape == X.shape

    assert command("train sets -o model --model multilabel --interactions tree")[0] == 0
    sets = MultilabelSVM(interactions="tree").fit(*label_sets()).predict(label_sets()[0])
    _, out, err = command("predict model sets")
    assert out.splitlines() == [",".join(map(str, np.flatnonzero(row))) for row in sets]
    assert f"({(sets == label_sets()[1]).all(axis=1).sum()}/25)" in err


def test_unlabelled_rows_come_in_every_spelling(command):
    X, y = blobs(60)
    signs, known = 2 * y - 1, np.arange(60) < 10
    X[:10, -1] = 0  # The last feature is only in the unlabelled rows.
    expected = maxmargin.TransductiveSVC().fit(X[:10], signs[:10], X[10:])
    write("zeros", X, signs * known)
    write("few", X[:10], signs[:10])
    write("more", X[10:], signs[10:])
    cells = np.c_[X.astype(str), np.where(known, signs.astype(str), "")]
    for name, part in ("blank", cells), ("few", cells[:10]), ("more", cells[10:]):
        np.savetxt(f"{name}.csv", part, "%s", ",", header="a,b,c,d,label", comments="")
    for data in ("zeros", "few --unlabeled more", "blank.csv", "few.csv --unlabeled more.csv"):
        assert command(f"train {data} --model tsvc -o model")[0] == 0
        np.testing.assert_array_equal(maxmargin.load("model").transduction_, expected.transduction_)
        assert "/10)" in command("predict model zeros")[2]
    command("svm_learn -c 1 -l guesses zeros model")
    guesses = [int(line.split()[0][-2:]) for line in Path("guesses").read_text().splitlines()]
    assert guesses == expected.transduction_.tolist()
    assert command("svm_learn -c 1 -b 0 -p 0.2 -t 2 -a alphas zeros model")[0] == 0
    assert "\n0 # threshold" in Path("model").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("svm_multiclass_learn tags out", "needs -c"),
        ("svm_multiclass_learn -c 1 plain out", "plain, line 1: the label is below 1"),
        ("svm_multiclass_learn -c 1 -t 2 tags out", "-t takes one of 0"),
        ("svm_multiclass_learn -c 1 far out", "the limit is"),
        ("svm_hmm_learn -c 1 --t 2 tags out", "--t takes one of 0, 1"),
        ("svm_hmm_learn -c 1 --x 2 tags out", "no flag --x"),
        ("svm_hmm_learn -c 1 partly out", "partly, line 2: the row has no qid"),
        ("svm_hmm_learn -c 1 costly out", "costly, line 2: the rows of a sequence"),
        ("svm_rank_learn -c 1 -p 2 tags out", "-p takes one of 1"),
        ("svm_rank_learn -c 1 flat out", "no pair to rank"),
        ("svm_learn -z p flat out", "no pair to rank"),
        ("svm_learn -z p -j 2 tags out", "-j and -i are for classification"),
        ("svm_hmm_classify plain chain out", "does not say where its sequences end"),
        ("svm_hmm_classify tags cut out", "truncated"),
        ("svm_multiclass_classify tags chain out", "of the kind sequence"),
        ("svm-predict tags chain out", "of the kind sequence"),
        ("convert chain out --to libsvm", "cannot hold a sequence model"),
        ("train plain -o out --model sequence", "does not say where its sequences end"),
        ("train plain -o out --model linearsvc --cache-size 9", "--cache-size is for"),
        ("train plain -o out --model svc --unlabeled plain", "--unlabeled is for --model tsvc"),
        ("train plain -o out --model multiclass --costs flat", "flat"),
    ],
)
def test_bad_input_gives_one_message_and_touches_no_file(command, line, message):
    write_sequences("tags")
    write("plain", X, Y)
    command("svm_hmm_learn -c 1 tags chain")
    files = {
        "out": "precious",
        "far": "1 1:1\n2000000000 1:2",
        "partly": "1 qid:1 1:1\n2 1:2",
        "costly": "1 qid:1 1:1\n2 qid:1 cost:2 1:2",
        "flat": "1 qid:1 1:1\n1 qid:1 1:2\n2 qid:2 1:3",
        "cut": Path("chain").read_text()[:-20],
    }
    for name, text in files.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
