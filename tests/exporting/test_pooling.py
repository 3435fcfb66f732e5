import io

import numpy as np
import pytest
import torch

from mmrsdet.ops import Sampling, pool_pyramid
from mmrsdet.runtime.onnx_model import import_runtime

onnx = pytest.importorskip("onnx")
from mmrsdet.exporting import pooling  # noqa: E402


class Pool(torch.nn.Module):
    def __init__(self, one_level):
        super().__init__()
        self.one_level = one_level

    def forward(self, fine, coarse, rois):
        levels = (rois[:, 1] > 20).long() if self.one_level else None
        return pool_pyramid([fine, coarse], [1 / 4, 1 / 8], rois, Sampling((3, 5), 2), levels)


def inputs(height, width, count, columns):
    """Many boxes reach far outside the maps."""
    rois = torch.rand(count, columns + 1) * 80 - 20
    rois[:, 0], rois[:, 3:5] = 0, rois[:, 3:5].abs() + (columns == 4) * rois[:, 1:3]
    return torch.rand(1, 6, height, width), torch.rand(1, 6, height // 2, width // 2), rois


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("columns", [4, 5])
@pytest.mark.parametrize("one_level", [False, True])
def test_it_pools_as_the_operator_does_at_other_sizes(columns, one_level):
    torch.manual_seed(0)
    names, written = ["fine", "coarse", "rois"], io.BytesIO()
    with pooling.pooling_by_rows():
        torch.onnx.export(
            Pool(one_level),
            inputs(8, 8, 4, columns),
            written,
            dynamo=False,
            opset_version=pooling.OPSET,
            input_names=names,
            dynamic_axes={"fine": [2, 3], "coarse": [2, 3], "rois": [0]},
        )
    model = pooling.in_standard_operators(onnx.load_from_string(written.getvalue()))
    session = import_runtime().InferenceSession(model.SerializeToString())
    for sizes in (11, 14, 60), (2, 3, 1):
        given = inputs(*sizes, columns)
        [found] = session.run(None, {n: each.numpy() for n, each in zip(names, given, strict=True)})
        np.testing.assert_allclose(found, Pool(one_level)(*given), atol=1e-5)
