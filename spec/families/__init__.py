# SPDX-License-Identifier: Apache-2.0
"""Formulas and examples that several operations share."""
