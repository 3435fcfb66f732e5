"""With max_keep_ckpts=1, mmengine deletes the only checkpoint before it writes the next."""

from typing import Any
from unittest import mock

from mmengine.hooks import CheckpointHook


def repair() -> None:
    save = CheckpointHook._save_checkpoint_with_step

    def save_then_delete(hook: CheckpointHook, *args: Any, **kwargs: Any) -> None:
        if hook.max_keep_ckpts != 1:
            save(hook, *args, **kwargs)
            return
        outdated: list[str] = []
        with mock.patch.object(hook.file_backend, "remove", outdated.append):
            save(hook, *args, **kwargs)
        for path in outdated:
            hook.file_backend.remove(path)

    CheckpointHook._save_checkpoint_with_step = save_then_delete  # type: ignore[method-assign]
