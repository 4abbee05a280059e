# SPDX-License-Identifier: Apache-2.0
"""The device node, used through the C library as any program uses it."""

import ctypes as c
import fcntl
import mmap
import os
import select
import struct

NODE = "/dev/accel/accel0"
FOREVER = 2**63 - 1
READ, WRITE = 1, 2

libc = c.CDLL(None, use_errno=True)
libc.mmap.restype = c.c_void_p
libc.mmap.argtypes = [c.c_void_p, c.c_size_t, c.c_int, c.c_int, c.c_int, c.c_long]


def ioctl(descriptor, kind, number, layout, *fields, direction=3):
    """Packs the fields as `layout` says, and returns them as the call leaves them."""
    data = bytearray(struct.pack(layout, *fields))
    fcntl.ioctl(descriptor, direction << 30 | len(data) << 16 | ord(kind) << 8 | number, data)
    return struct.unpack(layout, data)


def export_sync_file(dma_buf, access=READ):
    return ioctl(dma_buf, "b", 2, "Ii", access, -1)[1]


def is_readable(descriptor, timeout_ms=0):
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return poller.poll(timeout_ms) == [(descriptor, select.POLLIN)]


class Node:
    """What every DRM driver has."""

    def __init__(self):
        self.descriptor = os.open(NODE, os.O_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.descriptor)

    def driver_ioctl(self, number, layout, *fields):
        return ioctl(self.descriptor, "d", 0x40 + number, layout, *fields)

    def driver_name(self):
        name = c.create_string_buffer(32)
        ioctl(self.descriptor, "d", 0, "3i6Q", 0, 0, 0, len(name), c.addressof(name), 0, 0, 0, 0)
        return name.value.decode()

    def map(self, offset, size):
        access = mmap.PROT_READ | mmap.PROT_WRITE
        address = libc.mmap(None, size, access, mmap.MAP_SHARED, self.descriptor, offset)
        if address == c.c_void_p(-1).value:
            raise OSError(c.get_errno(), "mmap")
        return memoryview((c.c_uint8 * size).from_address(address)).cast("B")

    def close_buffer(self, handle):
        ioctl(self.descriptor, "d", 0x09, "II", handle, 0, direction=1)

    def export_buffer(self, handle, flags=os.O_RDWR):
        return ioctl(self.descriptor, "d", 0x2D, "IIi", handle, flags, -1)[2]

    def import_buffer(self, dma_buf):
        return ioctl(self.descriptor, "d", 0x2E, "IIi", 0, 0, dma_buf)[0]


class EthosU(Node):
    def create_buffer(self, size, flags=0):
        return self.driver_ioctl(1, "QII", size, flags, 0)[2]

    def map_buffer(self, handle, size):
        return self.map(self.driver_ioctl(3, "IIQ", handle, 0, 0)[2], size)

    def wait(self, handle, deadline_ns=FOREVER):
        self.driver_ioctl(2, "IIq", handle, 0, deadline_ns)

    def create_stream(self, commands):
        data = c.create_string_buffer(commands, len(commands))
        return self.driver_ioctl(4, "IIQII", len(data), 0, c.addressof(data), 0, 0)[3]

    def submit(self, stream, handles, sram_size=0):
        job = (c.c_uint32 * 10)(stream, sram_size, *(handles.get(i, 0) for i in range(8)))
        self.driver_ioctl(5, "QII", c.addressof(job), 1, 0)

    def load(self, contents):
        """Makes a buffer of each region's bytes. Returns the handles and the mappings."""
        handles = {region: self.create_buffer(len(data)) for region, data in contents.items()}
        views = {i: self.map_buffer(handles[i], len(data)) for i, data in contents.items()}
        for region, data in contents.items():
            views[region][:] = data
        return handles, views

    def run(self, commands, contents, sram_size=0):
        """Runs one job on regions with these bytes, and returns what they hold afterwards."""
        handles, views = self.load(contents)
        self.submit(self.create_stream(commands), handles, sram_size)
        for handle in handles.values():
            self.wait(handle)
        return views
