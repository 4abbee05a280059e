// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/reader.h"

#include <algorithm>

#include "runtime/abi/tensors.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/model_size.h"
#include "runtime/graph/tensor.h"
#include "runtime/tflite/import/external_weights.h"
#include "runtime/tflite/import/foreign.h"
#include "runtime/tflite/import/metadata.h"
#include "runtime/tflite/import/params.h"
#include "runtime/tflite/import/params_generated.h"

namespace linnet::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kHeaderBytes = 8;  // The root's offset, then the identifier.
constexpr size_t kFileAlignment = 8;

// All that the views of a SourceModel point into.
struct Storage {
  std::shared_ptr<const void> file;
  std::vector<std::shared_ptr<const void>> params;
  std::vector<std::shared_ptr<const void>> external_files;
};

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

template <typename Table>
uint32_t count(const Tables<Table>* tables) {
  return tables ? tables->size() : 0;
}

// A FlatBuffer is limited to 2 GiB; larger files keep their weights after it.
size_t flatbuffer_size(std::span<const std::byte> bytes) {
  return std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
}

// The number of fields in a table whose last field has this vtable offset.
constexpr int field_count(flatbuffers::voffset_t last_field) {
  return last_field / static_cast<int>(sizeof last_field) - 1;
}

Status verify(std::span<const std::byte> bytes) {
  LINNET_CHECK(bytes.size() >= kHeaderBytes && fb::ModelBufferHasIdentifier(bytes.data()),
               "the file is ", describe_foreign_file(bytes));
  const size_t size = flatbuffer_size(bytes);
  flatbuffers::Verifier::Options limits;
  // Each table needs an offset in the file, so only a file that shares lists to multiply the
  // verifier's work can exceed this.
  limits.max_tables = static_cast<uint32_t>(size / sizeof(flatbuffers::uoffset_t));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size, limits);
  LINNET_CHECK(fb::VerifyModelBuffer(verifier), "the .tflite file is damaged or cut short");
  return {};
}

// Fills a SourceModel from a verified FlatBuffer, and checks the indices and sizes that the
// verifier cannot.
class Reader {
 public:
  Reader(std::span<const std::byte> bytes, const std::shared_ptr<Storage>& storage,
         const char* path)
      : bytes_(bytes),
        file_(*fb::GetModel(bytes.data())),
        external_weights_(file_, path),
        storage_(storage),
        allowance_(kElementsPerByte * bytes.size()) {}

  Status read(SourceModel& model) {
    if (file_.version() != kSchemaVersion) {
      return unsupported("the file has schema version ", file_.version(), ", not ", kSchemaVersion);
    }
    LINNET_CHECK(count(file_.subgraphs()) > 0, "the model has no subgraph");
    ModelSize size;
    for (const fb::Subgraph* subgraph : *file_.subgraphs()) {
      LINNET_TRY(size.add({count(subgraph->operators()), count(subgraph->tensors())}));
    }
    model.subgraphs.resize(count(file_.subgraphs()));
    for (uint32_t i = 0; i < model.subgraphs.size(); ++i) {
      const Status status = read(*file_.subgraphs()->Get(i), model.subgraphs[i]);
      if (!status.ok()) return i == 0 ? status : status.within(cat("subgraph ", i));
    }
    model.signatures.resize(count(file_.signatures()));
    for (uint32_t i = 0; i < model.signatures.size(); ++i) {
      LINNET_TRY(read(*file_.signatures()->Get(i), model, model.signatures[i]));
    }
    for (uint32_t i = 0; i < count(file_.metadata()); ++i) {
      const fb::Metadata& entry = *file_.metadata()->Get(i);
      // No result depends on metadata, so a damaged entry is only left out.
      const auto data = buffer(entry.buffer());
      if (data.ok()) model.metadata.emplace_back(view(entry.name()), *data);
    }
    return {};
  }

 private:
  // Limits the list elements that are read. Tables may share a list, so a small file could
  // otherwise demand unbounded work.
  static constexpr size_t kElementsPerByte = 4;

  Status charge(size_t elements) {
    LINNET_CHECK(elements <= allowance_, "the file describes far more than it holds");
    allowance_ -= elements;
    return {};
  }

  // A field that is newer than our schema could change a result, so one that is set is refused.
  Status check_all_known(const void* stored, int known_fields, const char* what) {
    if (stored == nullptr) return {};
    // The verifier has skipped the members of unions that it does not know.
    const auto* table = static_cast<const flatbuffers::Table*>(stored);
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()),
                                   flatbuffer_size(bytes_));
    LINNET_CHECK(table->VerifyTableStart(verifier), "the .tflite file is damaged or cut short");
    using flatbuffers::voffset_t;
    const int fields = field_count(flatbuffers::ReadScalar<voffset_t>(table->GetVTable())) - 1;
    for (int field = known_fields; field < fields; ++field) {
      LINNET_TRY(charge(1));
      if (table->CheckField(flatbuffers::FieldIndexToOffset(static_cast<voffset_t>(field)))) {
        return unsupported("field ", field, " of its ", what, " is set, and is newer than Linnet");
      }
    }
    return {};
  }

  Result<std::span<const int32_t>> tensor_list(const flatbuffers::Vector<int32_t>* list,
                                               const SourceSubgraph& subgraph, int32_t least = 0) {
    LINNET_TRY(charge(view(list).size()));
    for (const int32_t index : view(list)) {
      LINNET_CHECK(index >= least && index < std::ssize(subgraph.tensors), "tensor ", index,
                   " does not exist");
    }
    return view(list);
  }

  // Bytes that are inside the FlatBuffer, or after it at `offset`.
  Result<std::span<const uint8_t>> payload(const flatbuffers::Vector<uint8_t>* inside,
                                           uint64_t offset, uint64_t size) const {
    if (!view(inside).empty()) return view(inside);
    if (offset <= 1 || size == 0) return std::span<const uint8_t>();
    LINNET_CHECK(offset <= bytes_.size() && size <= bytes_.size() - offset,
                 "its data ends after the file, which is damaged or cut short");
    return std::span(reinterpret_cast<const uint8_t*>(bytes_.data()) + offset, size);
  }

  Result<std::span<const std::byte>> buffer(uint32_t index) const {
    LINNET_CHECK(index < count(file_.buffers()), "buffer ", index, " does not exist");
    const fb::Buffer& stored = *file_.buffers()->Get(index);
    LINNET_ASSIGN(const auto data, payload(stored.data(), stored.offset(), stored.size()));
    return std::as_bytes(data);
  }

  Status read(const fb::Subgraph& stored, SourceSubgraph& subgraph) {
    subgraph.name = view(stored.name());
    subgraph.tensors.resize(count(stored.tensors()));
    for (uint32_t i = 0; i < subgraph.tensors.size(); ++i) {
      const Status status = read(*stored.tensors()->Get(i), subgraph, subgraph.tensors[i]);
      if (!status.ok()) return status.within(cat("tensor ", i));
    }
    subgraph.operators.resize(count(stored.operators()));
    for (uint32_t i = 0; i < subgraph.operators.size(); ++i) {
      const Status status = read(*stored.operators()->Get(i), subgraph, subgraph.operators[i]);
      if (!status.ok()) return status.within(cat("operator ", i));
    }
    LINNET_ASSIGN(subgraph.inputs, tensor_list(stored.inputs(), subgraph));
    LINNET_ASSIGN(subgraph.outputs, tensor_list(stored.outputs(), subgraph));
    return {};
  }

  Status read(const fb::Tensor& stored, const SourceSubgraph& subgraph, SourceTensor& tensor) {
    tensor.name = view(stored.name());
    tensor.type = to_c_type(stored.type());
    tensor.shape = view(stored.shape());
    tensor.shape_signature = view(stored.shape_signature());
    tensor.is_variable = stored.is_variable();
    LINNET_TRY(charge(tensor.name.size() + tensor.shape.size() + tensor.shape_signature.size()));
    if (stored.external_buffer() != 0) {
      LINNET_TRY(external_weights_.attach(stored.external_buffer(), tensor));
      storage_->external_files.push_back(tensor.external_file);
    } else if (stored.buffer() != 0) {
      LINNET_ASSIGN(tensor.data, buffer(stored.buffer()));
    }
    if (stored.quantization()) LINNET_TRY(read(*stored.quantization(), subgraph, tensor));
    if (stored.sparsity()) {
      LINNET_ASSIGN(tensor.sparsity, read(*stored.sparsity()));
    } else if (tensor.is_constant()) {
      // Callers and custom operators read constants that the translator never looks at.
      const size_t needed = byte_size(tensor.type, tensor.shape);
      LINNET_CHECK(tensor.data.size() >= needed, "it has ", tensor.data.size(),
                   " bytes of data, but its shape needs ", needed);
    }
    return {};
  }

  Status read(const fb::Blockwise& stored, const SourceSubgraph& subgraph, SourceTensor& tensor) {
    LINNET_TRY(check_all_known(&stored, field_count(fb::Blockwise::VT_BLOCK_SHAPE),
                               "quantization by blocks"));
    const BlockQuantization blocks{stored.scales_tensor(), stored.zero_points_tensor(),
                                   stored.block_size(), view(stored.block_shape())};
    LINNET_CHECK(blocks.scales_tensor >= 0 && blocks.zero_points_tensor >= kOmittedTensor &&
                     std::max(blocks.scales_tensor, blocks.zero_points_tensor) <
                         std::ssize(subgraph.tensors),
                 "its quantization by blocks names a tensor that does not exist");
    tensor.blocks = blocks;
    return charge(blocks.block_shape.size());
  }

  Status read(const fb::Quantization& stored, const SourceSubgraph& subgraph,
              SourceTensor& tensor) {
    LINNET_TRY(
        check_all_known(&stored, field_count(fb::Quantization::VT_DIMENSION), "quantization"));
    switch (stored.details_type()) {
      case fb::QuantizationDetails::NONE:
        break;
      case fb::QuantizationDetails::Blockwise:
        LINNET_CHECK(stored.details() != nullptr, "its quantization by blocks is missing");
        return read(*stored.details_as_Blockwise(), subgraph, tensor);
      case fb::QuantizationDetails::Custom:
        return unsupported("its CustomQuantization is not supported");
      case fb::QuantizationDetails::MultiAxis:
        return unsupported("its MultiAxisQuantization is not supported");
      default:
        return unsupported("its quantization is of kind ", static_cast<int>(stored.details_type()),
                           ", which is newer than Linnet");
    }
    tensor.scales = {storage_, view(stored.scales())};
    tensor.quantized_dimension = stored.dimension();
    LINNET_TRY(charge(tensor.scales.size()));
    const size_t given = stored.zero_points() ? stored.zero_points()->size() : 0;
    if (given == 0 || tensor.scales.empty()) return {};
    LINNET_CHECK(given == 1 || given == tensor.scales.size(), "it has ", tensor.scales.size(),
                 " scales but ", given, " zero points");
    const flatbuffers::Vector<int64_t>& wide = *stored.zero_points();
    const size_t step = given == 1 ? 0 : 1;
    tensor.set_zero_points([&](size_t channel) {
      return static_cast<int32_t>(unaligned_element(wide, channel * step));
    });
    return {};
  }

  Result<std::vector<int32_t>> read(fb::SparseIndex type, const void* table) {
    const auto widen = [&](const auto* stored) -> Result<std::vector<int32_t>> {
      const auto values = view(stored->values());
      LINNET_TRY(charge(values.size()));
      return std::vector<int32_t>(values.begin(), values.end());
    };
    switch (table ? type : fb::SparseIndex::NONE) {
      case fb::SparseIndex::Ints:
        return widen(static_cast<const fb::Ints*>(table));
      case fb::SparseIndex::Shorts:
        return widen(static_cast<const fb::Shorts*>(table));
      case fb::SparseIndex::Bytes:
        return widen(static_cast<const fb::Bytes*>(table));
      default:
        return invalid("a sparse dimension has no index");
    }
  }

  Result<std::shared_ptr<const Sparsity>> read(const fb::Sparsity& stored) {
    LINNET_TRY(check_all_known(&stored, field_count(fb::Sparsity::VT_LEVELS), "sparsity"));
    const auto sparsity = std::make_shared<Sparsity>();
    sparsity->traversal_order = view(stored.traversal_order());
    sparsity->block_map = view(stored.block_map());
    for (uint32_t i = 0; i < count(stored.levels()); ++i) {
      const fb::SparseLevel& from = *stored.levels()->Get(i);
      SparseLevel& level = sparsity->levels.emplace_back();
      level.dense_size = from.dense_size();
      LINNET_TRY(check_all_known(&from, field_count(fb::SparseLevel::VT_INDICES), "sparse index"));
      if (from.format() == 0) continue;
      if (from.format() != 1) return unsupported("its sparse format is newer than Linnet");
      LINNET_ASSIGN(level.segments, read(from.segments_type(), from.segments()));
      LINNET_ASSIGN(level.indices, read(from.indices_type(), from.indices()));
      LINNET_CHECK(!level.segments.empty(), "a sparse dimension has no segments");
    }
    return sparsity;
  }

  Status read(const fb::Operator& stored, const SourceSubgraph& subgraph, SourceOperator& op) {
    LINNET_CHECK(stored.code_index() < count(file_.operator_codes()), "operator code ",
                 stored.code_index(), " does not exist");
    const fb::OperatorCode& code = *file_.operator_codes()->Get(stored.code_index());
    op.code = std::max<int32_t>(code.code(), code.narrow_code());
    op.version = code.version();
    op.custom_name = view(code.custom_name());
    op.has_late_params = true;
    LINNET_TRY(charge(op.custom_name.size()));
    LINNET_ASSIGN(op.inputs, tensor_list(stored.inputs(), subgraph, kOmittedTensor));
    LINNET_ASSIGN(op.outputs, tensor_list(stored.outputs(), subgraph));
    for (const int32_t index : op.outputs) {
      LINNET_CHECK(!subgraph.tensors[index].is_constant(), "it writes constant tensor ", index);
    }
    LINNET_ASSIGN(op.intermediates, tensor_list(stored.intermediates(), subgraph));
    LINNET_ASSIGN(op.custom_options,
                  payload(stored.custom_options(), stored.custom_options_offset(),
                          stored.custom_options_size()));
    op.refusal = read_options(stored, op);
    return {};
  }

  Status read_options(const fb::Operator& stored, SourceOperator& op) {
    LINNET_TRY(
        check_all_known(stored.options(), known_field_count(stored.options_type()), "options"));
    LINNET_TRY(check_all_known(stored.more_options(), known_field_count(stored.more_options_type()),
                               "options"));
    LINNET_ASSIGN(std::shared_ptr<const void> params, read_params(op.code, stored));
    op.params = params.get();
    if (params) storage_->params.push_back(std::move(params));
    return {};
  }

  static Status read(const Tables<fb::Binding>* stored, const SourceSubgraph& subgraph,
                     std::vector<Signature::Binding>& bindings) {
    for (uint32_t i = 0; i < count(stored); ++i) {
      const fb::Binding& binding = *stored->Get(i);
      LINNET_CHECK(binding.tensor() < subgraph.tensors.size(), "a signature names tensor ",
                   binding.tensor(), ", which does not exist");
      bindings.push_back({view(binding.name()), static_cast<int32_t>(binding.tensor())});
    }
    return {};
  }

  static Status read(const fb::Signature& stored, const SourceModel& model, Signature& signature) {
    LINNET_CHECK(stored.subgraph() < model.subgraphs.size(), "a signature names subgraph ",
                 stored.subgraph(), ", which does not exist");
    signature.key = view(stored.key());
    signature.subgraph = static_cast<int32_t>(stored.subgraph());
    const SourceSubgraph& subgraph = model.subgraphs[stored.subgraph()];
    LINNET_TRY(read(stored.inputs(), subgraph, signature.inputs));
    return read(stored.outputs(), subgraph, signature.outputs);
  }

  std::span<const std::byte> bytes_;
  const fb::Model& file_;
  ExternalWeights external_weights_;
  std::shared_ptr<Storage> storage_;
  size_t allowance_;
};

Result<std::shared_ptr<SourceModel>> read_owned(std::span<const std::byte> bytes,
                                                std::shared_ptr<const void> owner,
                                                const char* path) {
  LINNET_TRY(verify(bytes));
  const auto storage = std::make_shared<Storage>();
  storage->file = std::move(owner);
  const auto model = std::make_shared<SourceModel>();
  model->owner = storage;
  LINNET_TRY(Reader(bytes, storage, path).read(*model));
  return model;
}

}  // namespace

Result<std::shared_ptr<const SourceModel>> read_model(const std::shared_ptr<ModelFile>& file,
                                                      const char* path) {
  if (!file->is_small()) LINNET_TRY(load_metadata(*file));
  const std::span<const std::byte> bytes = file->metadata().bytes();
  LINNET_ASSIGN(std::shared_ptr<SourceModel> model, read_owned(bytes, file, path));
  model->weights = file->weights();
  model->file = file;
  if (path != nullptr) model->path = path;
  if (file->is_small()) return model;
  model->owner = {model->owner.get(), ModelFile::Owner{model->owner, file}};
  const auto leave_in_file = [&](std::span<const std::byte>& data) {
    if (data.size() <= kLargestEagerConstantBytes) return;
    data = {file->mapping() + (data.data() - bytes.data()), data.size()};
  };
  for (SourceSubgraph& subgraph : model->subgraphs) {
    for (SourceTensor& tensor : subgraph.tensors) {
      if (!tensor.external_file) leave_in_file(tensor.data);
    }
  }
  for (auto& [name, data] : model->metadata) leave_in_file(data);
  return model;
}

Result<std::shared_ptr<const SourceModel>> read_model_file(const char* path) {
  const Result<std::shared_ptr<ModelFile>> file = ModelFile::open(path);
  if (!file.ok()) return file.status().within(printable(path));
  auto model = read_model(*file, path);
  return model.ok() ? model : model.status().within(printable(path));
}

Result<std::shared_ptr<const SourceModel>> read_model(std::span<const std::byte> bytes) {
  std::shared_ptr<const void> copy;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kFileAlignment != 0) {
    copy = copy_constant(bytes.data(), bytes.size());
    bytes = {static_cast<const std::byte*>(copy.get()), bytes.size()};
  }
  LINNET_ASSIGN(std::shared_ptr<const SourceModel> model, read_owned(bytes, copy, nullptr));
  return model;
}

}  // namespace linnet::tflite
