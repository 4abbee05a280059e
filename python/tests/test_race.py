# SPDX-License-Identifier: Apache-2.0
"""linnet-race judges outputs fairly, and survives what users give it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import linnet
import numpy as np
import pytest
from linnet.race.agreement import find_disagreement
from linnet.race.standard_set import download


def race(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(Path(linnet.__file__).parents[1])}
    command = [sys.executable, "-m", "linnet.race", "--rounds=1", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_bad_file_fails_alone_and_names_stay_text(model, tmp_path):
    name = 'a $x^$ <b> "é"'
    good, bad = tmp_path / f"{name}.tflite", tmp_path / "bad.tflite"
    shutil.copy(model("sixfold"), good)
    bad.write_text("no model")
    run = race(bad, good, "--json", tmp_path / "race.json", "--chart", tmp_path / "race.svg")
    assert run.returncode == 1
    assert name in run.stdout
    assert run.stderr.startswith("bad: failed: ") and run.stderr.count("\n") == 1
    (result,) = json.loads((tmp_path / "race.json").read_text())["results"]
    assert result["name"] == name
    assert result["inference"]["ratio"] == pytest.approx(
        result["inference"]["theirs"] / result["inference"]["ours"]
    )
    assert name in ElementTree.parse(tmp_path / "race.svg").getroot().itertext()


def test_a_file_of_inputs_must_have_them_all(model, tmp_path):
    shutil.copy(model("sixfold"), tmp_path / "m.tflite")
    np.savez(tmp_path / "m.npz", picture=np.ones(4))
    assert "has no array input_0" in race(tmp_path / "m.tflite").stderr


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [
        (np.float32([1, 2.0001]), [np.float32([1, 2])], True),
        (np.float32([1, 2.01]), [np.float32([1, 2])], False),
        (np.float32([1, 2.01]), [np.float32([1, 2]), np.float32([1, 1.99])], True),
        (np.float32([np.nan, np.inf]), [np.float32([np.nan, np.inf])], True),
        (np.float32([np.nan, 1]), [np.float32([1, 1])], False),
        (np.float32([np.nan, 1]), [np.float32([1, 1]), np.float32([np.inf, 1])], False),
        (np.uint8([0, 254]), [np.uint8([1, 255])], True),
        (np.uint8([0, 0]), [np.uint8([0, 255])], False),
        (np.int64([3]), [np.int64([4])], False),
        (np.float32([1]), [np.float32([[1]])], False),
        (np.array([b"a"]), [np.array([b"b"])], False),
    ],
)
def test_agreement(ours, theirs, agrees):
    assert (find_disagreement([ours], [[each] for each in theirs]) is None) == agrees


def test_a_download_is_pinned_and_kept(tmp_path):
    source, target = tmp_path / "published", tmp_path / "cache/model.tflite"
    source.write_bytes(b"weights")
    checksum = hashlib.sha256(b"weights").hexdigest()
    with pytest.raises(ValueError, match="checksum"):
        download(source.as_uri(), checksum[::-1], target)
    assert not target.exists()
    download(source.as_uri(), checksum, target)
    target.write_bytes(b"damaged")
    download(source.as_uri(), checksum, target)
    source.unlink()
    download(source.as_uri(), checksum, target)
    assert target.read_bytes() == b"weights"
