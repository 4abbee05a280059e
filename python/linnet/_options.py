# SPDX-License-Identifier: Apache-2.0
"""LiteRT's options for a CompiledModel. Linnet reads only num_threads and kernel_mode."""

import dataclasses
import enum
import types
from typing import Any

# These accept any setting.
GpuOptions = QualcommOptions = IntelOpenVinoOptions = EnvironmentOptions = types.SimpleNamespace


class HardwareAccelerator(enum.IntFlag):
    """Whatever is asked for, Linnet uses the devices that it has."""

    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(enum.IntEnum):
    """REFERENCE runs the model on the reference device."""

    DELEGATE = XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2


@dataclasses.dataclass
class CpuOptions:
    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


class Options:
    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: object = None,
        qualcomm_options: object = None,
        intel_openvino_options: object = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options: Any = gpu_options or GpuOptions()
        self.qualcomm_options: Any = qualcomm_options or QualcommOptions()
        self.intel_openvino_options: Any = intel_openvino_options or IntelOpenVinoOptions()

    @classmethod
    def create(cls) -> "Options":
        return cls()


class Environment:
    """In LiteRT it finds accelerators' plug-ins. Linnet needs none."""

    def __init__(self, options: object = None) -> None:
        self.options = options

    @classmethod
    def create(cls, options: object = None, **paths: str | None) -> "Environment":
        return cls(options or EnvironmentOptions(**paths))

    def close(self) -> None:
        """There is nothing to release."""

    def __enter__(self) -> "Environment":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
