"""Models on the Hugging Face hub, named `hf://OWNER/NAME[@REVISION][/FILE]`."""

import os
import re
from pathlib import Path

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath

PREFIX = "hf://"
_NAME = re.compile(r"hf://([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.+\.(?:onnx|safetensors)))?/?")


def local_file(name: StrPath) -> str:
    name = os.fspath(name)
    return download(name) if name.startswith(PREFIX) else os.path.expanduser(name)


def download(name: str, remedy: str = "Check the name, or fetch it and give its folder") -> str:
    """The model's file in the hub's cache. An exported folder's description comes with it."""
    from huggingface_hub import hf_hub_download

    from mmrsdet.runtime.folder import DESCRIPTION, WEIGHTS, training_images_in

    def fetch(file: str, revision: str | None) -> str:
        try:
            return hf_hub_download(repository, file, revision=revision)
        except Exception as error:
            raise InputError(
                f"cannot download {name} ({type(error).__name__}). {remedy}"
            ) from error

    if not (parts := _NAME.fullmatch(name)):
        raise InputError(f"{name} is not hf://OWNER/NAME, or a .onnx or .safetensors file in it")
    repository, revision, file = parts[1], parts[2], Path(parts[3] or WEIGHTS)
    path = fetch(file.as_posix(), revision)
    if file.suffix == ".safetensors" and training_images_in(path) is not None:
        # The cache names its folders by commit, and both files must be of the same one.
        fetch(file.with_name(DESCRIPTION).as_posix(), Path(path).parts[-len(file.parts) - 1])
    return path
