// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/subgraphs.h"

#include <fcntl.h>

#include "runtime/base/model_file.h"
#include "runtime/tflite/interpreter/describe.h"

namespace linnet::tflite {

Subgraphs::Subgraphs(std::shared_ptr<const SourceModel> source, int threads, StringPool& strings)
    : source_(std::move(source)),
      threads_(threads),
      strings_(strings),
      is_entry_(source_->subgraphs.size()),
      subgraphs_(source_->subgraphs.size()) {
  is_entry_[0] = true;
  for (const Signature& signature : source_->signatures) is_entry_[signature.subgraph] = true;
}

Subgraph& Subgraphs::operator[](int index) {
  std::unique_ptr<Subgraph>& subgraph = subgraphs_[index];
  if (subgraph == nullptr) {
    subgraph = std::make_unique<Subgraph>(*this, source_->subgraphs[index], threads_, strings_);
    subgraph->is_callee = !is_entry_[index];
  }
  return *subgraph;
}

bool Subgraphs::has_kernels() const {
  return std::ranges::any_of(subgraphs_,
                             [](const auto& each) { return each && each->has_kernels(); });
}

Status Subgraphs::bind(const Registry& registry) {
  if (registry.is_default()) return {};
  for (int subgraph = 0; subgraph < size(); ++subgraph) {
    const SourceSubgraph& graph = source_->subgraphs[subgraph];
    if (is_for_validation(graph)) continue;
    for (int index = 0; index < std::ssize(graph.operators); ++index) {
      const SourceOperator& op = graph.operators[index];
      const std::optional<TfLiteRegistration> kernel = registry.find(op);
      // A delegate may yet supply a custom operator.
      if (!kernel && op.code != kTfLiteBuiltinCustom) {
        return unsupported("the program's operators lack ", operator_name(op), " of version ",
                           op.version);
      }
      if (kernel && has_kernel(*kernel)) LINNET_TRY((*this)[subgraph].bind(index, *kernel));
    }
  }
  return {};
}

void Subgraphs::set_threads(int threads) {
  threads_ = threads;
  for (const std::unique_ptr<Subgraph>& subgraph : subgraphs_) {
    if (subgraph == nullptr) continue;
    subgraph->get().recommended_num_threads = threads;
    subgraph->invalidate_kernels();
  }
  for (TfLiteExternalContext* external : external_contexts) {
    if (external != nullptr && external->Refresh != nullptr) external->Refresh(&(*this)[0].get());
  }
}

Result<GraphContext*> Subgraphs::context_at(int index) {
  LINNET_CHECK(index >= 0 && index < size(), "there is no subgraph ", index);
  Subgraph& subgraph = (*this)[index];
  subgraph.describe_all();
  LINNET_TRY(subgraph.load_constants());
  return &subgraph;
}

Result<std::span<const std::byte>> Subgraphs::metadata(std::string_view name) {
  for (const auto& [key, bytes] : source_->metadata) {
    if (key != name) continue;
    LINNET_ASSIGN(const void* data, resident(bytes.data(), bytes.size()));
    return std::span(static_cast<const std::byte*>(data), bytes.size());
  }
  return ContextGroup::metadata(name);
}

Result<ContextGroup::FilePlace> Subgraphs::place_in_file(const void* options) {
  ModelFile* const model = source_->file.get();
  if (model == nullptr) return ContextGroup::place_in_file(options);
  if (!file_.valid()) {
    UniqueFd file(open(source_->path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat facts {};
    const struct stat& known = model->facts();
    if (fstat(file.get(), &facts) != 0 || facts.st_ino != known.st_ino ||
        facts.st_size != known.st_size || facts.st_mtime != known.st_mtime) {
      return ModelFile::changed_error();
    }
    file_ = std::move(file);
  }
  const std::byte* start = model->metadata().bytes().data();
  return FilePlace{file_.get(),
                   options != nullptr ? static_cast<const std::byte*>(options) - start : -1};
}

}  // namespace linnet::tflite
