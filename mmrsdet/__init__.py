"""Object detection in aerial and satellite images. `mmrsdet.plugin` registers it with mmdet."""

import os

__version__ = "0.3.0"

# The shipped configs' folder, with a final separator.
CONFIGS = os.path.join(os.path.dirname(__file__), ".mim", "configs", "")
if not os.path.isdir(CONFIGS):
    # A checkout without symbolic links, as Git makes on Windows.
    CONFIGS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "configs", "")
