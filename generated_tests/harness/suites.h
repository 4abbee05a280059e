// SPDX-License-Identifier: Apache-2.0

// The suites: each runs a model through one part of the API. docs/conformance.md lists them.
#pragma once

#include <span>

#include "generated_tests/harness/library.h"

namespace linnet::conformance {

struct Suite {
  const char* name;
  bool (*applies)(const Model& model);
  void (*run)(const Library& nn, const Device& device, const Model& model);
  bool takes_chains = true;
};

std::span<const Suite> suites();

// Returns false if the model or the suite is not supported. Throws a Failure if the library is
// wrong.
bool run_suite(const Suite& suite, const Library& nn, const Device& device, const Model& model);

// Whether the device claims a valid model.
bool claims(const Library& nn, const Device& device, const Model& model);

}  // namespace linnet::conformance
