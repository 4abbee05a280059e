// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

constexpr uint32_t kTraits = kRunByRuntime | kStateful;

constexpr OpRow kRows[] = {
    {.op = Op::kIf,
     .name = "IF",
     .signature = "B *~ -> *~",
     .attributes = attribute_type<Subgraphs>(),
     .traits = kTraits},
    {.op = Op::kWhile,
     .name = "WHILE",
     .signature = "*~ -> *~",
     .attributes = attribute_type<Subgraphs>(),
     .traits = kTraits},
    {.op = Op::kAssignVariable,
     .name = "ASSIGN_VARIABLE",
     .signature = "* ->",
     .attributes = attribute_type<Reference>(),
     .traits = kTraits},
    {.op = Op::kCallOnce,
     .name = "CALL_ONCE",
     .signature = "->",
     .attributes = attribute_type<Subgraphs>(),
     .traits = kTraits},
    {.op = Op::kComposite,
     .name = "COMPOSITE",
     .signature = "*~ -> *~",
     .attributes = attribute_type<Composite>(),
     .traits = kTraits},
    {.op = Op::kExternal,
     .name = "CUSTOM",
     .signature = "*~ -> *~",
     .attributes = attribute_type<Reference>(),
     .traits = kTraits},
    {.op = Op::kReadVariable,
     .name = "READ_VARIABLE",
     .signature = "-> *",
     .attributes = attribute_type<Reference>(),
     .traits = kTraits},
};

}  // namespace

std::span<const OpRow> control_rows() { return kRows; }

}  // namespace linnet
