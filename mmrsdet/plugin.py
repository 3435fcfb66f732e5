"""Importing this module registers everything with MMDetection."""

import mmrsdet.datasets.concat
import mmrsdet.datasets.dior
import mmrsdet.datasets.nwpu
import mmrsdet.datasets.oriented_sets
import mmrsdet.datasets.own
import mmrsdet.datasets.rsod
import mmrsdet.datasets.scaling
import mmrsdet.datasets.transforms
import mmrsdet.engine.ensemble_detector
import mmrsdet.engine.hard_images
import mmrsdet.engine.hooks
import mmrsdet.engine.leakage
import mmrsdet.engine.outputs
import mmrsdet.engine.same_pixels
import mmrsdet.engine.schedules
import mmrsdet.engine.timed_loop
import mmrsdet.engine.visualizer
import mmrsdet.metrics
import mmrsdet.models.adaptive_pooling_head
import mmrsdet.models.bands
import mmrsdet.models.ensemble_fusion
import mmrsdet.models.fast.detector
import mmrsdet.models.igiou_loss
import mmrsdet.models.joint_detector
import mmrsdet.models.multi_view
import mmrsdet.models.oriented.coders
import mmrsdet.models.oriented.heads
import mmrsdet.models.oriented.losses
import mmrsdet.models.oriented.overlaps
import mmrsdet.models.ssd_head
import mmrsdet.models.standardised_deform
import mmrsdet.models.timm_backbone  # noqa: F401
