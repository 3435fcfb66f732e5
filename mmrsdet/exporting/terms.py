"""The terms of the public datasets, which carry over to what is trained on them."""

from typing import NamedTuple


class Terms(NamedTuple):
    name: str
    authors: str
    terms: str
    # The hub's name for a licence that suits such weights.
    license: str = "other"


_NON_COMMERCIAL = "CC BY-NC 4.0, which forbids commercial use"

# By the dataset's type. A folder that merely has the layout of one may hold anything.
KNOWN = {
    "NWPUDataset": Terms("NWPU VHR-10", "Cheng et al., 2014", _NON_COMMERCIAL, "cc-by-nc-4.0"),
    "DIORDataset": Terms("DIOR", "Li et al., 2020", _NON_COMMERCIAL, "cc-by-nc-4.0"),
    "RSODDataset": Terms("RSOD", "Long et al., 2017", "open data, with a request to cite it"),
    "DOTADataset": Terms("DOTA", "Xia et al., 2018", "for academic use only"),
    "HRSCDataset": Terms("HRSC2016", "Liu et al., 2017", "none are known, so ask its authors"),
    "SSDDDataset": Terms("SSDD", "Zhang et al., 2021", "its official repository is Apache-2.0"),
}
