# SPDX-License-Identifier: Apache-2.0
"""The `rocket` ioctls, written from the kernel's header and apart from the project's own."""

import contextlib
import fcntl
import mmap
import os
import struct
import tempfile
import time

import numpy as np

CREATE, SUBMIT, PREPARE, FINISH = 0xC0186440, 0x40186441, 0x40106442, 0x40086443
GEM_CLOSE = 0x40086409


class Buffer:
    def __init__(self, node, size):
        self.node = node
        request = bytearray(struct.pack("IIQQ", size, 0, 0, 0))
        fcntl.ioctl(node, CREATE, request)
        _, self.handle, self.address, offset = struct.unpack("IIQQ", request)
        self.map = mmap.mmap(node, size, offset=offset)

    def prepare(self, seconds=600.0):
        deadline = time.monotonic_ns() + int(seconds * 1e9)
        fcntl.ioctl(self.node, PREPARE, bytearray(struct.pack("IIq", self.handle, 0, deadline)))

    def write(self, data):
        self.prepare()
        self.map[: len(data)] = data
        fcntl.ioctl(self.node, FINISH, bytearray(struct.pack("II", self.handle, 0)))

    def read(self):
        self.prepare()
        return np.frombuffer(self.map[:], np.uint8)

    def close(self):
        self.map.close()
        fcntl.ioctl(self.node, GEM_CLOSE, bytearray(struct.pack("II", self.handle, 0)))


class Device(contextlib.ExitStack):
    PATH, BUFFER = "/dev/accel/accel0", Buffer

    def __init__(self):
        super().__init__()
        self.node = os.open(self.PATH, os.O_RDWR)
        self.callback(os.close, self.node)

    def buffer(self, data):
        buffer = self.BUFFER(self.node, len(data))
        self.callback(buffer.close)
        buffer.write(bytes(data))
        return buffer

    def submit(self, jobs):
        """Each job is its tasks as (address, count), then the buffers it reads and writes."""
        arrays, packed = [], b""
        for tasks, reads, writes in jobs:
            lists = [tasks, [each.handle for each in reads], [each.handle for each in writes]]
            arrays += [np.array(values, np.uint32) for values in lists]
            pointers = [array.ctypes.data for array in arrays[-3:]]
            packed += struct.pack("QQQIIII", *pointers, len(tasks), 8, len(reads), len(writes))
        table = np.frombuffer(packed, np.uint8)
        request = struct.pack("QIIQ", table.ctypes.data, len(jobs), 40, 0)
        fcntl.ioctl(self.node, SUBMIT, bytearray(request))


@contextlib.contextmanager
def complaints():
    """Gives a list, which afterwards holds the lines that the simulator has printed."""
    lines, saved = [], os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            file.seek(0)
            lines += file.read().splitlines()


def from_surfaces(data, height, width, channels):
    """Reorders the NPU's layout to [height, width, channels]."""
    surfaces = -(-channels // 16)
    cube = data[: surfaces * height * width * 16].reshape(surfaces, height, width, 16)
    return cube.transpose(1, 2, 0, 3).reshape(height, width, -1)[..., :channels]
