# SPDX-License-Identifier: Apache-2.0
"""Check and time Linnet beside LiteRT: `linnet-race`, or `python -m linnet.race`."""
