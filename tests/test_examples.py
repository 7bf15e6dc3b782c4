import gzip

import numpy as np
import pytest

from examples import image_templates, matching, two_layer_network


def test_two_layers_learn_the_spirals_and_one_does_not():
    network, linear = two_layer_network.main()
    assert network > 0.97
    assert linear < 0.7


def test_cifar_batches_are_read_and_drawn(tmp_path, capsys):
    y = np.arange(60, dtype=np.uint8) % 10
    planes = np.zeros((60, 3, 32, 32), np.uint8)
    planes[np.arange(60), 2, y, :5] = 200  # a blue stroke, in the row of its class
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        np.column_stack([y, planes.reshape(60, -1)]).tofile(tmp_path / name)
    (pictures, labels), _, _ = image_templates.read(tmp_path)
    assert pictures.shape == (120, 32, 32, 3)
    assert pictures[7, labels[7], 4].tolist() == [0, 0, 200]
    image_templates.main([str(tmp_path), "-o", str(tmp_path / "out.png")])
    assert capsys.readouterr().out.count("100.0% of the test pictures") == 2
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")

    (tmp_path / "test_batch.bin").write_bytes(b"\1" * 4000)
    with pytest.raises(SystemExit, match=r"test_batch\.bin is cut short"):
        image_templates.main([str(tmp_path)])


def test_idx_files_are_read(tmp_path):
    pictures = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
    for part in ("train", "t10k"):
        for name, array in ("images-idx3", pictures), ("labels-idx1", np.uint8([4, 0, 9])):
            content = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (tmp_path / f"{part}-{name}-ubyte.gz").write_bytes(
                gzip.compress(content + array.tobytes())
            )
    (found, labels), _, _ = image_templates.read(tmp_path)
    np.testing.assert_array_equal(found, pictures)
    assert labels.tolist() == [4, 0, 9]


def test_the_matching_is_learnt():
    assert matching.main() > 0.85
