"""When two images are the same picture. Splits, the audit, the guard and sweeps all ask here."""

from mmrsdet.imagery.identity.files import digest_of_files, identical_files, identify
from mmrsdet.imagery.identity.ground import blocks_of_ground
from mmrsdet.imagery.identity.picture import Picture
from mmrsdet.imagery.identity.seen import Seen, label_digest
from mmrsdet.imagery.identity.twins import find_twins, twin_groups

__all__ = [
    "Picture",
    "Seen",
    "blocks_of_ground",
    "digest_of_files",
    "find_twins",
    "identical_files",
    "identify",
    "label_digest",
    "twin_groups",
]
