"""`mmrsdet doctor`."""

import argparse
import sys

from mmrsdet.cli.process import hide_idle_warnings, without_collection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> None:
    from mmrsdet.diagnosis import examine

    hide_idle_warnings()
    faults = 0
    with without_collection():
        for finding in examine():
            verdict = "FAIL" if finding.remedy else "ok"
            print(f"{verdict:5}{finding.subject:34}{finding.detail}", flush=True)
            if finding.remedy:
                print(f"{'':5}remedy: {finding.remedy}")
                faults += 1
    if faults:
        sys.exit(f"mmrsdet doctor: {faults} of the checks failed")
