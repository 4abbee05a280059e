# SPDX-License-Identifier: Apache-2.0
"""The `rknpu` ioctls, written from the driver's header and apart from the project's own."""

import fcntl
import mmap
import struct

import rocket_driver

SUBMIT, CREATE, MAP, SYNC = 0xC0686441, 0xC0306442, 0xC0106443, 0xC0206445
CACHED, KERNEL_MAPPED, ZEROED = 2, 8, 32
TO_DEVICE, FROM_DEVICE = 1, 2


class Buffer(rocket_driver.Buffer):
    def __init__(self, node, size, flags=CACHED | KERNEL_MAPPED | ZEROED):
        self.node = node
        request = bytearray(struct.pack("IIQQQQiI", 0, flags, size, 0, 0, 0, 0, 0))
        fcntl.ioctl(node, CREATE, request)
        self.handle, _, _, self.object, self.address = struct.unpack_from("IIQQQ", request)
        request = bytearray(struct.pack("IIQ", self.handle, 0, 0))
        fcntl.ioctl(node, MAP, request)
        self.map = mmap.mmap(node, size, offset=struct.unpack("IIQ", request)[2])

    def sync(self, direction):
        request = struct.pack("IIQQQ", direction, 0, self.object, 0, len(self.map))
        fcntl.ioctl(self.node, SYNC, bytearray(request))

    def prepare(self):
        self.sync(FROM_DEVICE)

    def write(self, data):
        self.map[: len(data)] = data
        self.sync(TO_DEVICE)


class Device(rocket_driver.Device):
    PATH, BUFFER = "/dev/dri/renderD129", Buffer

    def run(self, tasks, ranges=None, core_mask=0, interrupts=0x300):
        """Tasks are (address, count). `ranges` has (first, count) for each of the five slots."""
        entries = (struct.pack("8IQ", 0, 0, 0, interrupts, 0, 0, n - 4, 0, at) for at, n in tasks)
        array = self.buffer(b"".join(entries))
        slots = [value for each in ranges or [(0, len(tasks))] * 5 for value in each]
        head = (1, 6000, 0, len(tasks), 0, 0, array.object, 0, 0, 0, 0, core_mask, -1)
        fcntl.ioctl(self.node, SUBMIT, bytearray(struct.pack("5IiQIIQqIi10I", *head, *slots)))

    def submit(self, jobs):
        for tasks, _, _ in jobs:
            self.run(tasks)
