// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/classify.h"

#include <cmath>

#include "runtime/graph/elements.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

// The number of classes, or 0 unless the tensor has one list of scores for each picture.
int64_t count_classes(const Tensor& tensor) {
  const Shape& shape = tensor.shape;
  if (shape.elements() == 0 || tensor.type == DType::kComplex64 || tensor.type == DType::kString)
    return 0;
  const int64_t classes = shape.product(shape.rank() > 1 ? 1 : 0, shape.rank());
  return std::find(shape.begin(), shape.end(), classes) != shape.end() ? classes : 0;
}

}  // namespace

std::vector<std::string> split_labels(std::string text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::vector<std::string> labels = split(text, text.find('\n') == std::string::npos ? '\r' : '\n');
  for (std::string& label : labels) {
    constexpr const char* kBlanks = " \t\r";
    label.erase(label.find_last_not_of(kBlanks) + 1);
    label.erase(0, label.find_first_not_of(kBlanks));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

Result<std::vector<std::string>> read_labels(const std::string& path) {
  LINNET_ASSIGN(std::string text, read_file(path));
  LINNET_CHECK(text.find('\0') == std::string::npos, "'", path,
               "' is not UTF-8 text; save the labels as UTF-8, one a line");
  std::vector<std::string> labels = split_labels(std::move(text));
  LINNET_CHECK(!labels.empty(), "'", path, "' holds no labels");
  return labels;
}

Result<std::vector<Prediction>> top_five(std::span<const Tensor> outputs,
                                         std::span<const std::string> labels) {
  const int64_t classes = outputs.empty() ? 0 : count_classes(outputs[0]);
  if (classes == 0) {
    LINNET_CHECK(
        labels.empty(),
        "--labels needs a detector, or a classifier whose first output is a list of scores");
    return std::vector<Prediction>();
  }
  const Tensor& scores = outputs[0];
  if (std::ssize(labels) == classes + 1) labels = labels.subspan(1);
  LINNET_CHECK(labels.empty() || std::ssize(labels) == classes, "--labels: the file has ",
               count_of(labels.size(), "line"), ", but the model has ", classes, " classes");
  std::vector<Prediction> predictions;
  for (int64_t i = 0; i < classes; ++i) {
    const double score = load_real(scores, scores.data.get(), i);
    if (!std::isnan(score)) predictions.push_back({i, labels.empty() ? "" : labels[i], score});
  }
  std::stable_sort(predictions.begin(), predictions.end(),
                   [](const Prediction& a, const Prediction& b) { return a.score > b.score; });
  predictions.resize(std::min<size_t>(predictions.size(), 5));
  return predictions;
}

}  // namespace linnet::bench
