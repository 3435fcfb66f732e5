"""Object detection in aerial and satellite images. `mmrsdet.plugin` registers it with mmdet."""

__version__ = "0.1.0"
