"""Let mim find this checkout after `pip install -e`.

mim joins site-packages with the first line of the install's top_level.txt, and an editable
install has no package there. An absolute path on that line wins the join.
"""

import sysconfig
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).resolve().parents[1] / "mmrsdet"
    # Without symbolic links there is no .mim folder, and mim then looks beside `tools`.
    home = package if (package / ".mim/tools").is_dir() else package.parent
    (record,) = Path(sysconfig.get_path("purelib")).glob("mmrsdet-*.dist-info")
    (record / "top_level.txt").write_text(f"{home}\nmmrsdet\n", encoding="utf-8")
