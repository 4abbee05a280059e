# SPDX-License-Identifier: Apache-2.0
"""Files as they really come, and what is said of those that cannot run."""

import io
import zipfile

import numpy as np
import pytest
from builder import Graph, Op, describe, given, ints, out, serialize
from engines import RefusedError

DATA = given("i64", [1, 2, 3])
ADDEND = ints([10, 20, 1 << 40], "i64")


def addition():
    return describe([Graph([Op("ADD", [DATA, ADDEND], [out("i64")])])])


def assert_adds(library, content):
    [[found]] = library.run(content, [[DATA.value]])
    np.testing.assert_array_equal(found, DATA.value + ADDEND.value)


@pytest.mark.parametrize("unset", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_opcode_field(library, unset):
    model = describe([Graph([Op("NEG", [DATA], [out("i64")])])])
    setattr(model.operatorCodes[0], unset, 0)
    [[found]] = library.run(serialize(model), [[DATA.value]])
    np.testing.assert_array_equal(found, -DATA.value)


def test_appended_metadata_archive(library):
    content = io.BytesIO(serialize(addition()))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert_adds(library, content.getvalue())


@pytest.mark.parametrize("offset", [1024, 1027])
def test_buffer_after_the_flatbuffer(library, offset):
    model = addition()
    buffer = model.buffers[1]
    stored = buffer.data.tobytes()
    buffer.data, buffer.offset, buffer.size = None, offset, len(stored)
    content = serialize(model).ljust(offset, b"\0") + stored
    assert_adds(library, content)
    with pytest.raises(RefusedError, match="cut short"):
        assert_adds(library, content[:-1])


@pytest.mark.parametrize("shift", range(1, 9))
def test_unaligned_buffer(library, shift):
    assert_adds(library, memoryview(bytes(shift) + serialize(addition()))[shift:])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["CALL", "NEG", "Mystery", "CALL"], r"CALL, Mystery \(custom\)$"),
        (["FlexErf"], r"FlexErf.*TensorFlow.*Flex"),
        (["edgetpu-custom-op"], r"compiled for the Edge TPU"),
        (["ethos-u"], r"compiled for an Ethos-U"),
    ],
)
def test_missing_operators_are_named_in_one_message(library, names, message):
    model = describe([Graph([Op(name, [DATA], [out("i64")]) for name in names])])
    with pytest.raises(RefusedError, match=message):
        library.run(serialize(model), [[DATA.value]])
    assert len(library.messages) == 1


@pytest.mark.parametrize(
    ("name", "input_count", "output_count", "options", "message"),
    [
        ("TFLite_Detection_PostProcess", 3, 4, b"", "options lack y_scale"),
        ("TFLite_Detection_PostProcess", 3, 4, b"\xff\x24\x01", "options lack y_scale"),
        ("MaxUnpooling2D", 2, 1, bytes(7), "options are cut short"),
        ("Convolution2DTransposeBias", 3, 1, b"\x09" * 12, "neither SAME nor VALID"),
    ],
)
def test_bad_custom_options(library, name, input_count, output_count, options, message):
    op = Op(
        name, [given("f32", [1])] * input_count, [out("f32") for _ in range(output_count)], options
    )
    with pytest.raises(RefusedError, match=message):
        library.run(serialize(describe([Graph([op])])), [])
