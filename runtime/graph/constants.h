// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/fingerprint.h"
#include "runtime/graph/graph.h"

// Hashing constants and nodes, and reading constants that are still in their model file.

namespace linnet {

// Constants up to this size are identified by value, since axes, shapes and scalars often come as a
// new constant for each use. Larger ones are identified by address.
constexpr size_t kSmallConstantBytes = 64;

// Hashes the type, shape and quantization.
void hash_tensor_type(Fingerprint& fingerprint, const Tensor& tensor);
// Hashes a small constant's bytes, or a large one's address.
void hash_constant(Fingerprint& fingerprint, const void* data, size_t bytes);
// Hashes the operation and its attributes.
void add_operation(Fingerprint& fingerprint, const Node& node);

// Constants above this size may lie in a ModelFile's mapping, and must then not be read directly.
constexpr size_t kLargestEagerConstantBytes = 4 << 10;

// If a constant is still in its file, loads it into memory permanently and points the tensor there.
Status make_resident(Tensor& constant);
Status make_resident(Graph& graph);
// For a single use: reads a constant that is still in its file into a temporary buffer. Any other
// `data` is returned as it is.
Result<std::shared_ptr<const void>> readable(const std::shared_ptr<const void>& data, size_t bytes);

}  // namespace linnet
