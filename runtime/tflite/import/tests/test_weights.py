# SPDX-License-Identifier: Apache-2.0
"""Weights that are in other files, far into a large file, or in the cache directory."""

import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.compiled_model import CompiledModel
from builder import Graph, Op, const, describe, given, out, serialize
from engines import RefusedError


class Dense:
    """Small whole numbers, so that any order of summing gives NumPy's result."""

    def __init__(self, side, seed=0):
        random = np.random.default_rng(seed)
        x, weights, bias = (
            given("f32", random.integers(-4, 5, shape)) for shape in [(1, side), (side, side), side]
        )
        op = Op("FULLY_CONNECTED", [x, const(weights), const(bias)], [out("f32")])
        op.outputs[0].declared_shape = (1, side)
        self.model = describe([Graph([op])])
        self.x, self.y = x.value, x.value @ weights.value.T + bias.value

    def check(self, library, source):
        [[found]] = library.run(source, [[self.x]])
        np.testing.assert_array_equal(found, self.y)

    def save(self, path):
        path.write_bytes(serialize(self.model))
        return path

    def move_constants_out(self, name, padding=64):
        """Returns the contents of the file of that name."""
        model, contents = self.model, b""
        model.externalBufferGroups = [schema.ExternalBufferGroupT(n) for n in ("", name)]
        model.externalBuffers = []
        for tensor in model.subgraphs[0].tensors:
            if tensor.buffer:
                buffer, tensor.buffer = model.buffers[tensor.buffer], 0
                contents += bytes(padding)
                tensor.externalBuffer = (1 << 31) + len(model.externalBuffers) + 7
                model.externalBuffers.append(
                    schema.ExternalBufferT(
                        tensor.externalBuffer, 1, len(contents), buffer.data.size
                    )
                )
                contents += buffer.data.tobytes()
        del model.buffers[1:]
        return contents


@pytest.mark.parametrize("side", [16, 320])
@pytest.mark.parametrize("padding", [64, 3])
@pytest.mark.parametrize("name", ["w.bin", "./data/w.bin", "{folder}/w.bin"])
def test_external_file(library, tmp_path, side, padding, name):
    dense, name = Dense(side), name.format(folder=tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / name).write_bytes(dense.move_constants_out(name, padding))
    dense.check(library, dense.save(tmp_path / "model.tflite"))


def test_litert_reads_the_same_external_file(tmp_path):
    dense = Dense(16)
    (tmp_path / "w.bin").write_bytes(dense.move_constants_out("w.bin"))
    model = CompiledModel.from_file(str(dense.save(tmp_path / "model.tflite")))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(dense.x)
    model.run_by_index(0, inputs, outputs)
    np.testing.assert_array_equal(outputs[0].read(dense.y.size, np.float32), dense.y[0])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing.bin", "'missing.bin': No such file"),
        ("short.bin", "cut short"),
        (".", "not a regular file"),
        ("../w.bin", "outside the model's folder"),
        ("{folder}/w.bin", "outside the model's folder"),
    ],
)
def test_bad_external_file(library, tmp_path, name, message):
    dense, inner = Dense(16), tmp_path / "inner"
    contents = dense.move_constants_out(name.format(folder=tmp_path))
    inner.mkdir()
    (tmp_path / "w.bin").write_bytes(contents)
    (inner / "short.bin").write_bytes(contents[:-1])
    with pytest.raises(RefusedError, match=message):
        dense.check(library, dense.save(inner / "model.tflite"))
    with pytest.raises(RefusedError, match="by its path"):
        dense.check(library, serialize(dense.model))


def test_weights_beyond_4_gib(library, tmp_path):
    dense, path = Dense(320), tmp_path / "model.tflite"
    with path.open("wb") as file:
        for i, buffer in enumerate(dense.model.buffers[1:]):
            buffer.offset, buffer.size = file.seek((5 - 2 * i) << 30), file.write(buffer.data)
            buffer.data = None
        file.seek(0)
        file.write(serialize(dense.model))
    dense.check(library, path)


def test_cached_weights_follow_their_file(library, tmp_path, monkeypatch):
    monkeypatch.setenv("LINNET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("LINNET_DEVICES", "linnet-cpu")
    for seed in range(3):
        dense = Dense(600, seed)
        path = dense.save(tmp_path / "model.tflite")
        os.utime(path, (0, 0))
        for _ in range(2):
            dense.check(library, path)
            assert len(os.listdir(tmp_path / "cache")) == seed + 1
