import csv
import os
import socket
import subprocess
import sys

import pytest

from mmrsdet.cli import main
from tests.scenes.painted import UTM, paint, write_raster
from tests.scenes.painted_model import write_model


@pytest.fixture
def command(tmp_path):
    """Three scenes, each with one red box."""
    for n in (1, 2, 3):
        write_raster(tmp_path / "in" / f"{n}.tif", paint((300, 99), [(10 * n, 6, 200, 30)]), **UTM)
    config, checkpoint = write_model(tmp_path)
    words = ["detect", tmp_path / "in", "--config", config, "--checkpoint", checkpoint]
    return list(map(str, [*words, "--out", tmp_path / "out.csv"]))


def written(folder):
    rows = csv.DictReader((folder / "out.csv").read_text().splitlines())
    return [(row["class"], float(row["x_min"])) for row in rows]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("", "red"),
        ("--bands 3 2 1 --tile 128 --overlap 20", "blue"),
        ("--bands 2,1,3 --tile 128x64 --gsd 0.25 --range 0 255 --nodata 7", "green"),
    ],
)
def test_options_reach_the_scenes(tmp_path, command, options, name, capsys):
    main([*command, *options.split()])
    assert written(tmp_path) == [(name, 10), (name, 20), (name, 30)]
    assert "Wrote 3 objects in 3 scenes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bands red green blue", "whole numbers"),
        ("--bands 1 2", "three bands"),
        ("--gsd 0", "positive"),
        ("--gsd 1 --scale 2", "give one of them"),
        ("--range 9 3", "a greater one"),
        ("--device gpu", "try cpu"),
        ("--overlap 500", "half a tile"),
        ("--gsd 0.0001", "3 of 3 scenes failed"),
    ],
)
def test_mistakes_end_in_a_message(tmp_path, command, options, message):
    with pytest.raises(SystemExit, match=message):
        main([*command, *options.split()])
    assert not list(tmp_path.glob("out.*"))


def test_torchrun_writes_the_good_scenes_and_fails_for_the_bad_one(tmp_path, command, pytestconfig):
    (tmp_path / "in" / "bad.tif").write_text("not a raster")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    result = subprocess.run(
        [sys.executable, "-m", *torchrun.split(), "-m", "mmrsdet", *command],
        env={**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)},
        capture_output=True,
        text=True,
    )
    assert result.returncode
    assert "1 of 4 scenes failed" in result.stderr, result.stderr
    assert "(2/2)" in result.stderr
    assert result.stdout.count("Wrote 3 objects") == 1
    assert written(tmp_path) == [("red", 10), ("red", 20), ("red", 30)]
