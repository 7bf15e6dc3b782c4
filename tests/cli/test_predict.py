import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import maxmargin
from tests.oracles import blobs, gram

X, Y = blobs(150, classes=3)  # the rows of the file that `run` writes


def test_probabilities_follow_the_class(run):
    run("train train -o model --probability")
    run("predict model train --probability -o out")
    table, model = np.loadtxt("out"), maxmargin.load("model")
    np.testing.assert_allclose(table, np.c_[model.predict(X), model.predict_proba(X)], atol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("base", [0, 1])
def test_the_model_fixes_the_columns_and_unseen_features_count_in_distances(
    run, tmp_path, base, kernel
):
    dump_svmlight_file(X, Y, "train", zero_based=base == 0)
    run(f"train train -o model --model svr --gamma 0.3 --kernel {kernel}")
    model = maxmargin.load("model")
    vectors = np.c_[model.support_vectors_.toarray(), np.zeros((len(model.support_), 2))]
    for text, row in [
        (f"{base + 1}:1.5 {base + 2}:-1", [0, 1.5, -1, 0, 0, 0]),
        (f"{base}:1.5 9:-1 2000000000:0.5", [1.5, 0, 0, 0, -1, 0.5]),
    ]:
        (tmp_path / "test").write_text(text)
        _, out, err = run("predict model test")
        expected = gram([row], vectors, kernel, 0.3) @ model.dual_coef_.toarray()[0]
        assert float(out) == pytest.approx(expected[0] + model.intercept_[0])
        assert ("outside the model's" in err) == bool(row[-1])


def test_a_model_with_text_classes_from_python(run):
    model = maxmargin.SVC().fit(X, np.array(["a", "b", "c"])[Y])
    maxmargin.save(model, "model")
    assert run("predict model train")[1].split() == model.predict(X).tolist()
