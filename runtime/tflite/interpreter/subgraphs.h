// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/unique_fd.h"
#include "runtime/tflite/interpreter/registry.h"
#include "runtime/tflite/interpreter/subgraph.h"

namespace linnet::tflite {

// The subgraphs of one interpreter. Each is made when it is first asked for.
class Subgraphs final : public ContextGroup {
 public:
  Subgraphs(std::shared_ptr<const SourceModel> source, int threads, StringPool& strings);

  const SourceModel& source() const { return *source_; }
  int size() const { return static_cast<int>(subgraphs_.size()); }
  Subgraph& operator[](int index);
  // Null if it has not been made.
  Subgraph* find(int index) const { return subgraphs_[index].get(); }
  // Whether it is the main subgraph or a signature's.
  bool is_entry(int index) const { return is_entry_[index]; }
  bool has_kernels() const;

  // Gives each operator that the program has registered its kernel.
  Status bind(const Registry& registry);
  void set_threads(int threads);

  // A subgraph's context for a delegate: all tensors and nodes are described, and all constants are
  // safe to read.
  Result<GraphContext*> context_at(int index) override;
  Result<std::span<const std::byte>> metadata(std::string_view name) override;
  Result<FilePlace> place_in_file(const void* options) override;

 private:
  std::shared_ptr<const SourceModel> source_;
  int threads_;
  StringPool& strings_;
  std::vector<bool> is_entry_;
  UniqueFd file_;
  std::vector<std::unique_ptr<Subgraph>> subgraphs_;
};

}  // namespace linnet::tflite
