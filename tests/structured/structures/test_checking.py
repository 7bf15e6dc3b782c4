import numpy as np
import pytest

from maxmargin import check_structure
from tests.structured.cases import broken, sequences
from tests.structured.oracle import Tags


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (broken(inference=None), "lacks inference"),
        (Tags, "Give an instance"),
        (broken(inference=lambda s, x, w: Tags.inference(s, x, -w)), "^inference does not find"),
        (broken(loss_augmented_inference=lambda s, x, y, w: s.inference(x, w)), "^loss_augmented"),
        (broken(slack_rescaled_inference=Tags.loss_augmented_inference), "^slack_rescaled"),
        (broken(loss=lambda s, y, o: 1.0), r"loss\(y, y\) is 1"),
        (broken(loss=lambda s, y, o: -Tags.loss(s, y, o)), "loss gave -"),
        (broken(joint_feature=lambda s, x, y: np.ravel(x)), "6 entries for example 1, where 3"),
        (broken(joint_feature=lambda s, x, y: None), "None, NaN or infinity"),
    ],
)
def test_the_checker_names_each_fault(structure, message):
    with pytest.raises(ValueError, match=message):
        check_structure(structure, *sequences(6, 2), Tags(2).outputs)
