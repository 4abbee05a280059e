# SPDX-License-Identifier: Apache-2.0
"""Shapes to choose from. 17, 35 and 67 leave a remainder at every vector width."""

from generated_tests.generator import Shape

UP_TO_RANK_4: dict[str, Shape] = {
    "single": (1,),
    "vector": (67,),
    "matrix": (3, 35),
    "rank3": (2, 3, 8),
    "rank4": (2, 3, 2, 17),
}
ANY_RANK = UP_TO_RANK_4 | {"rank5": (2, 1, 3, 2, 5)}
EMPTY: dict[str, Shape] = {"empty": (0, 2, 2, 3)}

PAIRS_UP_TO_RANK_4: dict[str, tuple[Shape, Shape]] = {
    "same_shape": ((1, 3, 2, 17), (1, 3, 2, 17)),
    "single_right": ((2, 35), (1,)),
    "single_left": ((1,), (67,)),
    "channels": ((2, 2, 2, 17), (17,)),
    "per_image": ((2, 1, 1, 35), (2, 2, 2, 35)),
    "column": ((3, 19), (3, 1)),
    "both_sides": ((4, 1, 2), (2, 4, 3, 1)),
}
PAIRS = PAIRS_UP_TO_RANK_4 | {"rank5": ((2, 1, 3, 1, 2), (2, 1, 4, 2))}
EMPTY_PAIR: dict[str, tuple[Shape, Shape]] = {"empty": ((0, 2, 2, 3), (1, 2, 1, 3))}
