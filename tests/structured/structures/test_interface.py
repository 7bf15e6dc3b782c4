import pickle
from typing import Protocol, runtime_checkable

import pytest

from maxmargin import (
    Multiclass,
    Structure,
)
from tests.structured.oracle import Tags


@pytest.mark.parametrize("costs", [[1, 2], [[0, 1]], [[1, 1], [1, 0]], [[0, -1], [1, 0]], 0, "a"])
def test_bad_costs_are_refused(costs):
    with pytest.raises(ValueError, match="costs"):
        Multiclass(costs)


def test_structure_is_a_protocol_that_can_be_inherited_and_extended():
    @runtime_checkable
    class Listed(Structure, Protocol):
        def outputs(self, x): ...

    class Declared(Tags, Structure): ...

    for structure in (Tags(2), Declared(2)):
        assert isinstance(structure, Structure)
        assert isinstance(structure, Listed)
    assert issubclass(Tags, Structure)
    assert not isinstance(Multiclass(), Structure)
    assert pickle.loads(b"cmaxmargin.structures.custom\nStructure\n.") is Structure
