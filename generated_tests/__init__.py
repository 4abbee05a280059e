# SPDX-License-Identifier: Apache-2.0
"""The conformance suite: a generator in Python and a harness in C++."""
