# SPDX-License-Identifier: Apache-2.0

# What the C library and the delegate share.
tflite_abi_dep = declare_dependency(
  link_with: static_library(
    'linnet_tflite_abi', 'own_delegate.cc',
    dependencies: core_dep,
    gnu_symbol_visibility: 'hidden',
  ),
)
