// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/workload.h"

#include <charconv>
#include <cmath>
#include <random>

#include "runtime/abi/hosting.h"
#include "runtime/graph/elements.h"
#include "runtime/tflite/import/reader.h"
#include "runtime/tflite/import/translate.h"
#include "runtime/tflite/interpreter/interpreter.h"
#include "tools/nn-bench/picture.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

// A range of raw values: for a quantized tensor, of its integers.
struct ValueRange {
  double low;
  double high;
};

template <typename Number>
Result<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  LINNET_CHECK(problem == std::errc() && end == text.end() && std::isfinite(number), "'", text,
               "' is not a ", std::integral<Number> ? "whole " : "", "number");
  return number;
}

Status choose_signature(const std::string& key, Workload& workload) {
  std::vector<std::string> keys;
  for (const tflite::Signature& signature : workload.source->signatures) {
    keys.emplace_back(signature.key);
    if (signature.key != key) continue;
    workload.signature = &signature;
    workload.entry = signature.subgraph;
    return {};
  }
  return invalid("there is no signature '", key, "'; the model has ",
                 keys.empty() ? "none" : join(keys, ", "));
}

// By the tensor's name, or by its name in the signature.
Result<size_t> find_input(const Workload& workload, const std::string& name) {
  std::vector<std::string> names;
  for (size_t i = 0; i < workload.inputs.size(); ++i) {
    if (names.emplace_back(workload.inputs[i].name) == name) return i;
    if (workload.signature == nullptr) continue;
    for (const tflite::Signature::Binding& binding : workload.signature->inputs) {
      const int32_t tensor = workload.source->subgraphs[workload.entry].inputs[i];
      if (binding.name == name && binding.tensor == tensor) return i;
    }
  }
  return invalid("there is no input '", name, "'; the model has ", join(names, ", "));
}

Status apply_shapes(const Flags& flags, Workload& workload) {
  const std::vector<std::string> names = split(flags.input_layer, ',');
  const std::vector<std::string> shapes = split(flags.input_layer_shape, ':');
  const size_t count = names.empty() ? workload.inputs.size() : names.size();
  LINNET_CHECK(shapes.empty() || shapes.size() == count, "--input_layer_shape has ",
               count_of(shapes.size(), "shape"), " for ", count_of(count, "input"));
  for (size_t i = 0; i < count; ++i) {
    LINNET_ASSIGN(const size_t index, names.empty() ? i : find_input(workload, names[i]));
    if (shapes.empty()) continue;
    std::vector<int64_t> dimensions;
    for (const std::string& text : split(shapes[i], ',')) {
      const Result<int64_t> dimension = parse_number<int64_t>(text);
      if (!dimension.ok()) return dimension.status().within("--input_layer_shape");
      dimensions.push_back(*dimension);
    }
    const Result<Shape> shape = Shape::checked(dimensions);
    if (!shape.ok()) return shape.status().within("--input_layer_shape");
    workload.inputs[index].shape = *shape;
  }
  return {};
}

Status read_lines(std::string_view text, tflite::StringPool& strings, Tensor& input) {
  std::vector<int32_t> indices;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    indices.push_back(strings.intern(line));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  LINNET_CHECK(std::ssize(indices) == input.shape.elements(), "the file has ",
               count_of(indices.size(), "line"), ", but ", input, " needs ",
               input.shape.elements());
  input.data = copy_constant(indices.data(), input.bytes());
  return {};
}

Status read_value_files(const std::string& list, Workload& workload) {
  for (std::string item : split(list, ',')) {
    // As in benchmark_model, a colon in a name is written twice.
    size_t colon = item.find(':');
    for (; colon != std::string::npos && item[colon + 1] == ':'; colon = item.find(':', colon + 1))
      item.erase(colon, 1);
    LINNET_CHECK(colon != std::string::npos, "'", item, "' is not NAME:FILE");
    const std::string path = item.substr(colon + 1);
    LINNET_ASSIGN(const size_t index, find_input(workload, item.substr(0, colon)));
    LINNET_ASSIGN(const std::string bytes, read_file(path));
    Tensor& input = workload.inputs[index];
    if (input.type == DType::kString) {
      LINNET_TRY(read_lines(bytes, *workload.strings, input).within(cat("'", path, "'")));
      continue;
    }
    LINNET_CHECK(bytes.size() == input.bytes(), "'", path, "' has ", bytes.size(), " bytes, but ",
                 input, " needs ", input.bytes());
    input.data = copy_constant(bytes.data(), bytes.size());
  }
  return {};
}

void randomize(Tensor& input, ValueRange range, std::mt19937& random) {
  const bool complex = input.type == DType::kComplex64;
  const Tensor stored{.type = complex ? DType::kFloat32 : input.type};
  const std::shared_ptr<void> data = allocate_constant(input.bytes());
  for (int64_t i = 0, count = input.shape.elements() * (complex ? 2 : 1); i < count; ++i) {
    const double fraction = std::ldexp(random(), -32);
    store_real(stored, data.get(), i,
               is_float(stored.type) ? std::lerp(range.low, range.high, fraction)
                                     : std::floor(std::lerp(range.low, range.high + 1, fraction)));
  }
  input.data = data;
}

ValueRange default_range(const Tensor& input) {
  if (is_float(input.type) || input.type == DType::kComplex64) return {-0.5, 0.5};
  // Plain integers are mostly indices or masks, for which these two are always valid.
  if (!is_8_bit(input.type) && !input.is_quantized()) return {0, 1};
  const IntegerRange range = range_of(input.type);
  return {static_cast<double>(range.min), static_cast<double>(range.max)};
}

Status apply_ranges(const std::string& list, Workload& workload, std::mt19937& random) {
  std::string name;
  for (const std::string& item : split(list, ':')) {
    const std::vector<std::string> parts = split(item, ',');
    // An item with no comma is the start of a name that contains a colon, such as "input:0".
    if (parts.size() <= 1) {
      if (!item.empty()) name += item + ":";
      continue;
    }
    LINNET_CHECK(parts.size() == 3, "'", item, "' is not NAME,LOW,HIGH");
    LINNET_ASSIGN(const size_t index, find_input(workload, std::exchange(name, {}) + parts[0]));
    LINNET_ASSIGN(const double low, parse_number<double>(parts[1]));
    LINNET_ASSIGN(const double high, parse_number<double>(parts[2]));
    LINNET_CHECK(workload.inputs[index].type != DType::kString, "strings have no range");
    LINNET_CHECK(low <= high, "in '", item, "' the low end is above the high end");
    randomize(workload.inputs[index], {low, high}, random);
  }
  LINNET_CHECK(name.empty(), "'", list, "' does not end in NAME,LOW,HIGH");
  return {};
}

// Gives each input its shape and its values: from a range, a file or the picture, or else defaults.
Status make_inputs(const Flags& flags, Workload& workload) {
  Graph& graph = workload.model->graphs[workload.entry];
  for (const TensorId id : graph.inputs) workload.inputs.push_back(graph.tensors[id]);
  LINNET_TRY(apply_shapes(flags, workload));
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Tensor& input = workload.inputs[i];
    LINNET_CHECK(input.shape.is_static(), "input '", input.name,
                 "' declares no usable shape; give one with --input_layer_shape");
    LINNET_TRY(validate(input).within(cat("input '", input.name, "'")));
    graph.tensors[graph.inputs[i]].shape = input.shape;
  }
  std::mt19937 random;
  LINNET_TRY(apply_ranges(flags.input_layer_value_range, workload, random)
                 .within("--input_layer_value_range"));
  LINNET_TRY(read_value_files(flags.input_layer_value_files, workload)
                 .within("--input_layer_value_files"));
  if (!flags.image.empty()) {
    if (workload.source != nullptr)
      workload.metadata = read_metadata(*workload.source, workload.entry);
    Result<Picture> picture = load_picture(flags, workload.metadata, workload.inputs);
    if (!picture.ok()) return explain(picture.status().within("--image"), workload, flags);
    workload.picture = std::move(*picture);
  }
  for (Tensor& input : workload.inputs) {
    if (input.is_constant()) continue;
    if (input.type == DType::kString) {
      const std::vector indices(input.shape.elements(),
                                workload.strings->intern("a small bird sings in the hedge"));
      input.data = copy_constant(indices.data(), input.bytes());
    } else {
      randomize(input, default_range(input), random);
    }
  }
  return {};
}

Status translate(Workload& workload) {
  tflite::Resources resources{workload.strings};
  Result<Model> model = tflite::translate(*workload.source, {}, resources);
  if (!model.ok() && !delegate_setting().empty()) {
    workload.missing_operators = model.status();
    model = tflite::Interpreter(workload.source, {}).undelegated_model(false);
  }
  LINNET_TRY(model.status());
  workload.model = std::make_shared<Model>(std::move(*model));
  return {};
}

}  // namespace

Result<std::string> Workload::bytes_of(const Tensor& tensor) const {
  if (tensor.type != DType::kString) return std::string(tensor.values<char>(), tensor.bytes());
  const auto string_at = [&](int64_t i) { return (*strings)[tensor.values<int32_t>()[i]]; };
  const int64_t count = tensor.shape.elements();
  LINNET_ASSIGN(const size_t size, tflite::PackedStrings::bytes_for(count, string_at));
  std::string bytes(size, '\0');
  tflite::PackedStrings::write(count, string_at, bytes.data());
  return bytes;
}

Status explain(const Status& failure, const Workload& workload, const Flags& flags) {
  std::string text = failure.message();
  if (workload.source == nullptr || text.empty()) return failure;
  const tflite::SourceSubgraph& graph = workload.source->subgraphs[workload.source_entry()];
  size_t number = 0;
  if (std::sscanf(text.c_str(), "operation %zu (", &number) == 1 &&
      number < graph.operators.size() && !graph.operators[number].outputs.empty()) {
    text =
        cat("tensor '", graph.tensors[graph.operators[number].outputs[0]].name, "', from ", text);
  }
  for (size_t i = 0; i < graph.inputs.size() && flags.input_layer_shape.empty(); ++i) {
    const std::span<const int32_t> signature = graph.tensors[graph.inputs[i]].shape_signature;
    if (std::ranges::count(signature, -1) == 0) continue;
    text += cat("; input '", workload.inputs[i].name, "' leaves its shape open and got ",
                workload.inputs[i].shape, ", so try --input_layer_shape");
    break;
  }
  return {failure.code(), text};
}

Result<Workload> load_workload(const Flags& flags, const BuiltInModel& built_in) {
  Workload workload;
  if (flags.graph.empty()) {
    LINNET_CHECK(flags.signature_to_run_for.empty(), "the built-in model has no signatures");
    workload.name = built_in.name;
    workload.model = std::make_shared<Model>(Model{{built_in.make()}});
  } else {
    workload.name = flags.graph.substr(flags.graph.rfind('/') + 1);
    LINNET_ASSIGN(workload.source, tflite::read_model_file(flags.graph.c_str()));
    LINNET_TRY(translate(workload));
    if (!flags.signature_to_run_for.empty()) {
      LINNET_TRY(choose_signature(flags.signature_to_run_for, workload));
    }
  }
  LINNET_TRY(make_inputs(flags, workload));
  return workload;
}

}  // namespace linnet::bench
