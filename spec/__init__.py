# SPDX-License-Identifier: Apache-2.0
"""One test specification for each NNAPI operation. docs/conformance.md describes them."""
