// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/model_metadata.h"

#include <minizip/unzip.h>

#include <nlohmann/json.hpp>

#include "runtime/tflite/interpreter/describe.h"
#include "tools/nn-bench/classify.h"
#include "tools/nn-bench/model_metadata_generated.h"

namespace linnet::bench {
namespace {

// Reads a file from the zip archive that is appended to the model. Empty if it is not there.
std::string read_packed_file(const std::string& model_path, const char* name) {
  constexpr uint64_t kMostBytes = 16 << 20;
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(model_path.c_str()), unzClose);
  unz_file_info64 facts{};
  if (archive == nullptr || unzLocateFile(archive.get(), name, 1) != UNZ_OK ||
      unzGetCurrentFileInfo64(archive.get(), &facts, nullptr, 0, nullptr, 0, nullptr, 0) !=
          UNZ_OK ||
      facts.uncompressed_size > kMostBytes || unzOpenCurrentFile(archive.get()) != UNZ_OK) {
    return {};
  }
  std::string text(facts.uncompressed_size, '\0');
  const int count =
      unzReadCurrentFile(archive.get(), text.data(), static_cast<unsigned>(text.size()));
  return count == std::ssize(text) ? text : std::string();
}

template <typename T>
auto items_of(const flatbuffers::Vector<T>* list) {
  using Items = std::vector<typename flatbuffers::IndirectHelper<T>::return_type>;
  return list != nullptr ? Items(list->begin(), list->end()) : Items();
}

void add_facts(const fb::SubgraphFacts& facts, const std::string& path, ModelMetadata& metadata) {
  const auto inputs = items_of(facts.inputs());
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const fb::ProcessingStep* step : items_of(inputs[i]->steps())) {
      const fb::Normalization* found = step->processing_as_Normalization();
      if (found != nullptr)
        metadata.normalizations[i] = {items_of(found->mean()), items_of(found->std())};
    }
  }
  for (const fb::TensorFacts* output : items_of(facts.outputs())) {
    for (const fb::PackedFile* file : items_of(output->files())) {
      const bool has_labels =
          file->role() == fb::FileRole::AxisLabels || file->role() == fb::FileRole::ValueLabels;
      if (!has_labels || file->name() == nullptr || !metadata.labels.empty()) continue;
      metadata.labels = split_labels(read_packed_file(path, file->name()->c_str()));
    }
  }
}

void add_tflite_metadata(std::span<const std::byte> stored, const std::string& path, int subgraph,
                         ModelMetadata& metadata) {
  const Result<const void*> data = tflite::resident(stored.data(), stored.size());
  if (!data.ok() || stored.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return;
  const std::shared_ptr<const void> aligned = copy_constant(*data, stored.size());
  flatbuffers::Verifier verifier(static_cast<const uint8_t*>(aligned.get()), stored.size());
  if (!fb::VerifyModelFactsBuffer(verifier)) return;
  const auto subgraphs = items_of(fb::GetModelFacts(aligned.get())->subgraphs());
  if (subgraph < std::ssize(subgraphs)) add_facts(*subgraphs[subgraph], path, metadata);
}

void add_ultralytics_metadata(const std::string& path, ModelMetadata& metadata) {
  const auto json = nlohmann::json::parse(read_packed_file(path, "metadata.json"), nullptr, false);
  if (!json.is_object() || !json.contains("task") || !json.contains("names")) return;
  metadata.normalizations.try_emplace(0, Normalization{{0}, {255}});
  metadata.is_yolo_detector = json["task"] == "detect";
  const nlohmann::json& names = json["names"];
  metadata.labels.clear();
  for (auto name = names.find("0"); name != names.end() && name->is_string();
       name = names.find(std::to_string(metadata.labels.size()))) {
    metadata.labels.push_back(*name);
  }
}

}  // namespace

ModelMetadata read_metadata(const tflite::SourceModel& model, int subgraph) {
  ModelMetadata metadata;
  for (const auto& [name, bytes] : model.metadata) {
    if (name == "TFLITE_METADATA") add_tflite_metadata(bytes, model.path, subgraph, metadata);
  }
  add_ultralytics_metadata(model.path, metadata);
  return metadata;
}

}  // namespace linnet::bench
