# SPDX-License-Identifier: Apache-2.0
"""RESIZE_BILINEAR: an image resampled between its four nearest pixels."""

from spec.families.resize import interpolate, resize

EXAMPLES = resize(lambda image, at, axis, _: interpolate(image, at, axis), needs_layout=False)
