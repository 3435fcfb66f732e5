"""`python -m mmrsdet.cli.sweep_job FOLDER`: the process that a sweep starts for each run."""

import sys
from pathlib import Path

from mmrsdet.cli.process import import_plugin
from mmrsdet.errors import InputError, own_message

if __name__ == "__main__":
    try:
        import_plugin()
        from mmrsdet.sweeps.job import finish_run

        finish_run(Path(sys.argv[1]))
    except InputError as error:
        sys.exit(f"error: {own_message(error)}")
