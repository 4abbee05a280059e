#pragma once

#include "runtime/base/fingerprint.h"
#include "runtime/graph/graph.h"

// Telling constants and nodes apart, and reading constants that are still in their file.

namespace linnet {

// Up to this size constants are known by value: axes, shapes and scalars often come as a fresh
// constant for each use. Larger ones are known by address.
constexpr size_t kSmallConstantBytes = 64;

// Type, shape and quantization.
void add_form(Fingerprint& fingerprint, const Tensor& tensor);
// Which bytes these are, without reading them if they are many.
void add_identity(Fingerprint& fingerprint, const void* data, size_t bytes);
// The operation and its attributes.
void add_operation(Fingerprint& fingerprint, const Node& node);

// Constants above this size may lie in a ModelFile's mapping, and must then not be read directly.
constexpr size_t kLargestEagerConstantBytes = 4 << 10;

// Loads such a constant for good, and points it at the copy.
Status make_resident(Tensor& constant);
Status make_resident(Graph& graph);
// For a single use: the bytes of such a constant in a buffer of their own, or else `data` itself.
Result<std::shared_ptr<const void>> readable(const std::shared_ptr<const void>& data, size_t bytes);

}  // namespace linnet
