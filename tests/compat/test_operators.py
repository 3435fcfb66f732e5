import subprocess
import sys

import mmcv.ops
import pytest
import torch
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

from mmrsdet.compat import operator_checks, operators
from tests.tensors import on_each_device, value_and_gradients

supplied_only = pytest.mark.skipif(not operators.are_supplied(), reason="mmcv is compiled")


@on_each_device
@pytest.mark.parametrize("name", operator_checks.CHECKS)
def test_mmcvs_operators_give_known_answers(device, name):
    assert operator_checks.CHECKS[name](torch.device(device)) == "gives the right answer"


def test_a_compiled_mmcv_keeps_its_own_functions():
    assert (mmcv.ops.roi_align is operators.roi_align) == operators.are_supplied()


@supplied_only
def test_a_missing_operator_names_itself_and_the_remedy():
    with pytest.raises(NotImplementedError, match=r"box_iou_rotated.*mim install"):
        mmcv.ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5))


def test_an_offset_of_one_counts_the_last_pixel():
    boxes, scores = torch.tensor([[0.0, 0, 1, 1], [1, 0, 2, 1]]), torch.tensor([0.9, 0.8])
    assert [len(mmcv.ops.nms(boxes, scores, 0.3, offset)[1]) for offset in (0, 1)] == [2, 1]


def test_modulated_deformable_convolution_starts_as_half_a_convolution():
    layer, image = mmcv.ops.ModulatedDeformConv2dPack(2, 3, 3, padding=1), torch.rand(1, 2, 5, 6)
    torch.testing.assert_close(layer(image), torch.conv2d(image, layer.weight, padding=1) / 2)
    assert layer(image).is_contiguous()


@on_each_device
def test_focal_loss_equals_mmdets_formula(device):
    logits, target = 3 * torch.randn(50, 4, device=device), torch.arange(50, device=device) % 5
    one_hot = torch.nn.functional.one_hot(target)[:, :4]
    torch.testing.assert_close(
        value_and_gradients(
            lambda x: operators.sigmoid_focal_loss(x, target, 1.5, 0.3, None, "none"), logits
        ),
        value_and_gradients(
            lambda x: py_sigmoid_focal_loss(x, one_hot, None, 1.5, 0.3, "none"), logits
        ),
    )


def test_a_spawned_worker_runs_an_operator_with_no_import_of_its_own(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        """if __name__ == "__main__":
    import functools, torch, mmrsdet.compat, mmcv.ops
    rows = [torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8]])]
    suppress = functools.partial(mmcv.ops.nms, scores=torch.tensor([0.1, 0.9]), iou_threshold=0.5)
    loader = torch.utils.data.DataLoader(
        rows, None, collate_fn=suppress, num_workers=1, multiprocessing_context="spawn"
    )
    print([kept.tolist() for _, kept in loader])
"""
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "[[1]]"
