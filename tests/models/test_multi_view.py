import pytest
import torch
from mmdet.models import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from torchvision.ops import masks_to_boxes

import mmrsdet.plugin  # noqa: F401
from mmrsdet.engine.config import read_config
from mmrsdet.errors import InputError
from tests.runs import CONFIG


@pytest.fixture
def predict(monkeypatch):
    """Run a detector that outlines the bright pixels, but misses them in a portrait image."""
    seen = []

    def outline(self, images, samples, rescale=True):
        (height, width), (image,) = samples[0].img_shape, images
        seen.append(image)
        boxes = masks_to_boxes(image[:1] > 0) + torch.tensor([0, 0, 1, 1])
        found = InstanceData(bboxes=boxes, scores=torch.tensor([0.8]), labels=torch.tensor([3]))
        assert not image[:, height:].any() and not image[:, :, width:].any()
        samples[0].pred_instances = found[: int(width > height or not self.misses_portraits)]
        return samples

    def run(views, misses_portraits=False):
        settings = {"model.architecture": "MultiViewRCNN", "model.test_cfg.views": views}
        with DefaultScope.overwrite_default_scope("mmdet"):
            model = MODELS.build(read_config(CONFIG, settings).model)
        model.misses_portraits = misses_portraits
        image = torch.zeros(1, 3, 64, 96)
        image[..., 4:10, 20:50] = 1
        sample = DetDataSample(metainfo={"img_shape": (50, 90), "scale_factor": (2.0, 0.5)})
        return model.predict(image, [sample])[0].pred_instances, seen

    monkeypatch.setattr(TwoStageDetector, "predict", outline)
    return run


@pytest.mark.parametrize("views", range(2, 9))
def test_every_view_is_new_and_its_box_comes_back_to_the_object(predict, views):
    found, seen = predict(views)
    assert len({(image.shape, image.numpy().tobytes()) for image in seen}) == views
    assert found.bboxes.tolist() == [[10, 8, 25, 20]] and found.labels.tolist() == [3]
    assert found.scores.tolist() == pytest.approx([0.8])


def test_a_view_that_misses_an_object_lowers_its_score(predict):
    assert predict(8, misses_portraits=True)[0].scores.tolist() == pytest.approx([0.4])


@pytest.mark.parametrize("views", [0, 9, "all"])
def test_another_count_is_refused(predict, views):
    with pytest.raises(InputError, match="give 1 to 8"):
        predict(views)


@pytest.mark.parametrize("config", ["retinanet_small_nwpu", "ssd_small_nwpu"])
def test_any_detector_takes_views_and_keeps_its_weights(config):
    settings = read_config(config).model
    settings.test_cfg.update(views=2, max_per_img=7, score_thr=0)
    plain = {key: value for key, value in settings.items() if key != "type"}
    with DefaultScope.overwrite_default_scope("mmdet"):
        single = MODELS.build(settings).eval()
        wrapped = plain | {"architecture": "MultiViewDetector", "detector": settings.architecture}
        model = MODELS.build({"type": "FastDetector", **wrapped}).eval()
    model.load_state_dict(single.state_dict())

    def predict(detector, image):
        meta = {"img_shape": (64, 96), "ori_shape": (64, 96), "scale_factor": (1, 1)}
        with torch.no_grad():
            return detector.predict(image, [DetDataSample(metainfo=meta)])[0].pred_instances

    image = torch.randn(1, 3, 64, 96, generator=torch.manual_seed(0))
    found, turned = predict(model, image), predict(model, image.flip(2, 3))
    assert len(found) == 7 and not torch.equal(found.scores, predict(single, image).scores)
    torch.testing.assert_close(found.scores, turned.scores)
