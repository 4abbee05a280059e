# SPDX-License-Identifier: Apache-2.0
"""More kinds of model for the sweep: the blocks of detectors and mobile networks."""

from models import CHANNELS, Model


def product(m: Model) -> None:
    a = m.image()
    b = m.input(m.pick(a.shape, [1, 1, 1, a.shape[3]]))
    m.binary("MUL", *m.pick((a, b), (b, a)))


def difference(m: Model) -> None:
    a = m.image()
    m.binary("SUB", a, m.input(a.shape, like=m.pick(a, None)))


def upsample(m: Model) -> None:
    m.double(m.image())


def activated_convolution(m: Model) -> None:
    m.pick(m.silu, m.activation)(m.pick(m.convolution, m.depthwise)(m.image()))


def residual(m: Model) -> None:
    x = m.image()
    y = m.same_size_convolution(m.same_size_convolution(x, m.pick(*CHANNELS)), x.shape[3])
    m.binary(m.pick("ADD", "ADD", "SUB"), *m.pick((x, y), (y, x)))


def pooling_pyramid(m: Model) -> None:
    parts = [m.silu(m.same_size_convolution(m.image(12), m.pick(16, 24, 64)))]
    for _ in range(3):
        parts.append(m.pool("MAX_POOL_2D", parts[-1], 5))
    m.concatenate(parts, 3)


ALL = [product, difference, upsample, activated_convolution, residual, pooling_pyramid]
