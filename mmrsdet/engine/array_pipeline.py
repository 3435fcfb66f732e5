"""A config's test pipeline, for images that are already in memory."""

from mmdet.utils import get_test_pipeline_cfg
from mmengine.config import Config


def array_pipeline(config: Config) -> list[dict]:
    """Copies of the steps, starting from BGR pixels and needing no labels."""
    load, *rest = get_test_pipeline_cfg(config)
    start = {"type": "mmdet.LoadImageFromNDArray", "to_float32": load.get("to_float32", False)}
    return [start, *(dict(step) for step in rest if "LoadAnnotations" not in str(step["type"]))]
