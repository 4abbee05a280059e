// SPDX-License-Identifier: Apache-2.0

// Bad files, and what the comparison with LiteRT in tests/ cannot see.
#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <sstream>

#include "runtime/exec/session.h"
#include "runtime/plan/passes.h"
#include "runtime/tflite/import/operators.h"
#include "runtime/tflite/import/reader.h"
#include "runtime/tflite/import/schema_generated.h"
#include "runtime/tflite/import/sparse.h"

namespace linnet::tflite {
namespace {

using Bytes = std::vector<std::byte>;
using Ints = std::vector<int32_t>;
using flatbuffers::Offset;

Bytes bytes_of(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

// Writes a file, one subgraph after another.
class File {
 public:
  File() { buffers_.push_back(fb::CreateBuffer(out_)); }

  int tensor(const Ints& shape, const std::vector<float>& data = {},
             fb::TensorType type = fb::TensorType::FLOAT32) {
    const auto* first = reinterpret_cast<const uint8_t*>(data.data());
    const std::vector<uint8_t> bytes(first, first + data.size() * sizeof(float));
    buffers_.push_back(fb::CreateBufferDirect(out_, &bytes));
    tensors_.push_back(fb::CreateTensorDirect(out_, &shape, type, buffers_.size() - 1, "name"));
    return static_cast<int>(tensors_.size() - 1);
  }

  void op(int code, const Ints& inputs, const Ints& outputs, fb::Options kind = {},
          Offset<void> options = {}, Offset<void> composite = {}) {
    codes_.push_back(fb::CreateOperatorCode(out_, 0, {}, 1, code));
    operators_.push_back(fb::CreateOperatorDirect(
        out_, codes_.size() - 1, &inputs, &outputs, kind, options, nullptr, nullptr, 0, 0,
        composite.IsNull() ? fb::MoreOptions::NONE : fb::MoreOptions::StablehloComposite,
        composite));
  }

  void composite(int subgraph, int input, int output) {
    op(kTfLiteBuiltinStablehloComposite, {input}, {output}, {}, {},
       fb::CreateStablehloComposite(out_, {}, subgraph).Union());
  }

  int handle(const char* name) {
    const int id = tensor({}, {}, fb::TensorType::RESOURCE);
    op(kTfLiteBuiltinVarHandle, {}, {id}, fb::Options::VarHandle,
       fb::CreateVarHandleDirect(out_, "", name).Union());
    return id;
  }

  void end_subgraph(const Ints& inputs, const Ints& outputs, int copies = 1) {
    subgraphs_.insert(subgraphs_.end(), copies,
                      fb::CreateSubgraphDirect(out_, &tensors_, &inputs, &outputs, &operators_));
    tensors_.clear();
    operators_.clear();
  }

  void signature(const char* key, int subgraph, int output) {
    const std::vector outputs{fb::CreateBindingDirect(out_, "result", output)};
    signatures_.push_back(fb::CreateSignatureDirect(out_, nullptr, &outputs, key, subgraph));
  }

  Bytes finish(uint32_t version = 3) {
    fb::FinishModelBuffer(out_, fb::CreateModelDirect(out_, version, &codes_, &subgraphs_,
                                                      &buffers_, nullptr, &signatures_));
    return bytes_of({reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()});
  }

  flatbuffers::FlatBufferBuilder& out() { return out_; }

 private:
  flatbuffers::FlatBufferBuilder out_;
  std::vector<Offset<fb::Buffer>> buffers_;
  std::vector<Offset<fb::Tensor>> tensors_;
  std::vector<Offset<fb::OperatorCode>> codes_;
  std::vector<Offset<fb::Operator>> operators_;
  std::vector<Offset<fb::Subgraph>> subgraphs_;
  std::vector<Offset<fb::Signature>> signatures_;
};

// Subgraph 0 adds {10, 20} to its input and stores the sum; subgraph 1 gives it back negated.
Bytes adder_with_memory() {
  File file;
  const int x = file.tensor({2});
  const int sum = file.tensor({2});
  file.op(kTfLiteBuiltinAdd, {x, file.tensor({2}, {10, 20})}, {sum}, fb::Options::Add,
          fb::CreateAdd(file.out()).Union());
  file.op(kTfLiteBuiltinAssignVariable, {file.handle("memory"), sum}, {});
  file.end_subgraph({x}, {sum});
  const int stored = file.tensor({2});
  const int negated = file.tensor({2});
  file.op(kTfLiteBuiltinReadVariable, {file.handle("memory")}, {stored});
  file.op(kTfLiteBuiltinNeg, {stored}, {negated});
  file.end_subgraph({}, {negated});
  file.signature("recall", 1, negated);
  return file.finish();
}

Result<Model> import(std::span<const std::byte> bytes) {
  LINNET_ASSIGN(const auto source, read_model(bytes));
  return translate(*source);
}

Result<std::shared_ptr<const Program>> compile(std::span<const std::byte> bytes) {
  LINNET_ASSIGN(Model model, import(bytes));
  LINNET_ASSIGN(const CompileOptions options, default_options());
  return Program::compile(std::make_shared<Model>(std::move(model)), options);
}

#define EXPECT_REFUSAL(result, text)                                            \
  do {                                                                          \
    const std::string message = (result).status().message();                    \
    EXPECT_NE(message.find(text), std::string::npos) << "it says: " << message; \
  } while (false)

TEST(Import, SignaturesShareVariables) {
  const Bytes bytes = adder_with_memory();
  const Signature signature = (*read_model(bytes))->signatures.at(0);
  EXPECT_EQ(signature.key, "recall");
  EXPECT_EQ(signature.outputs.at(0).name, "result");
  Session session(*compile(bytes));
  std::vector<float> x = {1, 2};
  std::vector<float> y(2);
  const Value input{x.data(), 0, {2}};
  Value output{y.data(), 2 * sizeof(float)};
  ASSERT_TRUE(session.run({&input, 1}, {&output, 1}).ok());
  ASSERT_TRUE(session.run({}, {&output, 1}, {}, signature.subgraph).ok());
  EXPECT_EQ(y, (std::vector<float>{-11, -22}));
}

TEST(Import, EveryOperatorIsInTheReport) {
  const Bytes bytes = adder_with_memory();
  const auto program = *compile(bytes);
  Ints listed;
  for (const auto& partition : program->report().entry.partitions) {
    listed.insert(listed.end(), partition.operations.begin(), partition.operations.end());
  }
  std::sort(listed.begin(), listed.end());
  EXPECT_EQ(listed, (Ints{0, 1, 2}));
}

TEST(Import, WeightsAreNotCopied) {
  const Bytes bytes = adder_with_memory();
  const Result<Model> model = import(bytes);
  const Graph& graph = model->graphs[0];
  const auto* weights = graph.input_of(graph.nodes[0], 1).values<std::byte>();
  EXPECT_TRUE(weights > bytes.data() && weights < bytes.data() + bytes.size());
}

TEST(Import, MappingOutlivesTheSourceAndTheFile) {
  const std::string path = testing::TempDir() + cat("linnet-import-", getpid(), ".tflite");
  const Bytes bytes = adder_with_memory();
  std::ofstream(path).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  const Result<Model> model = translate(**read_model_file(path.c_str()));
  std::ofstream(path + ".new").flush();
  ASSERT_EQ(std::rename((path + ".new").c_str(), path.c_str()), 0);
  EXPECT_EQ(model->graphs[0].input_of(model->graphs[0].nodes[0], 1).values<float>()[1], 20);
  EXPECT_REFUSAL(read_model_file(path.c_str()), "the file is empty");
  std::remove(path.c_str());
  EXPECT_REFUSAL(read_model_file(path.c_str()), path + ": No such file");
  EXPECT_REFUSAL(read_model_file(testing::TempDir().c_str()), "not a regular file");
}

TEST(Import, NamesForeignFiles) {
  using namespace std::literals;
  EXPECT_REFUSAL(import(bytes_of("\x08\x07\x12\x07pytorch")), "an ONNX model");
  EXPECT_REFUSAL(import(bytes_of("PK\3\4 and so on")), "a zip archive");
  EXPECT_REFUSAL(import(bytes_of("\0\0PK\3\4 and so on"sv)), "a zip archive");
  EXPECT_REFUSAL(import(bytes_of("version https://git-lfs.github.com/spec/v1\n")), "Git LFS");
  EXPECT_REFUSAL(import(bytes_of("\n\n<!DOCTYPE html>")), "a web page");
  EXPECT_REFUSAL(import(bytes_of("x")), "not a .tflite model");
}

TEST(Import, RefusesEveryCut) {
  const Bytes whole = adder_with_memory();
  // Up to 15 bytes at the end align the first buffer.
  for (size_t size = 0; size + 16 < whole.size(); ++size) {
    const Bytes cut(whole.begin(), whole.begin() + static_cast<ptrdiff_t>(size));
    EXPECT_FALSE(import(cut).ok()) << size;
  }
}

TEST(Import, SurvivesDamage) {
  const Bytes whole = adder_with_memory();
  std::mt19937 random(1);
  int accepted = 0;
  constexpr int kRounds = 5000;
  for (int round = 0; round < kRounds; ++round) {
    Bytes damaged = whole;
    damaged[random() % damaged.size()] = static_cast<std::byte>(random());
    const Result<Model> model = import(damaged);
    accepted += model.ok() ? 1 : 0;
    EXPECT_EQ(model.ok(), model.status().message().empty());
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kRounds);
}

// A model of one operator. Tensor 0 is the input, 1 the output, and 2 is `constant`.
Result<Model> import_one(int code, const Ints& inputs, const Ints& shape = {2},
                         const std::vector<float>& constant = {1, 2},
                         fb::TensorType type = fb::TensorType::FLOAT32) {
  File file;
  file.tensor({2});
  file.tensor({2});
  file.tensor(shape, constant, type);
  file.op(code, inputs, {1});
  file.end_subgraph({0}, {1});
  return import(file.finish());
}

TEST(Import, NamesWhatIsWrongWithAnOperator) {
  constexpr int kAdd = kTfLiteBuiltinAdd;
  EXPECT_TRUE(import_one(kAdd, {0, 2}).ok());
  EXPECT_REFUSAL(import_one(kAdd, {0, 3}), "operator 0: tensor 3 does not exist");
  EXPECT_REFUSAL(import_one(kAdd, {0, -2}), "tensor -2 does not exist");
  EXPECT_REFUSAL(import_one(kAdd, {0, -1}), "operator 0 (ADD): input 1 is missing");
  EXPECT_REFUSAL(import_one(kAdd, {0, 1}), "read before anything writes it");
  EXPECT_REFUSAL(import_one(kAdd, {0, 2}, {3}), "8 bytes of data, but its shape needs 12");
  EXPECT_REFUSAL(import_one(kAdd, {0, 2}, {1 << 30, 1 << 30, 16}, {1}, fb::TensorType::INT4),
                 "more than 2147483647 elements");
  EXPECT_REFUSAL(import_one(kAdd, {0, 2}, {-2}), "dimension -2");
  EXPECT_REFUSAL(import_one(kAdd, {0, 2}, {2}, {1, 2}, fb::TensorType::STRING), "strings");
  EXPECT_REFUSAL(import_one(kAdd, {0, 2}, {2}, {1, 2}, fb::TensorType::INT32), "cannot be int32");
  EXPECT_REFUSAL(import_one(kTfLiteBuiltinConv2d, {0, 2}), "neither SAME nor VALID");
  EXPECT_REFUSAL(import_one(kTfLiteBuiltinReadVariable, {0}), "needs a resource handle");
  EXPECT_REFUSAL(import_one(999, {0}), "lacks: builtin 999");
  EXPECT_REFUSAL(import(File().finish()), "no subgraph");
  EXPECT_REFUSAL(import(File().finish(4)), "schema version 4");
}

TEST(Import, ChecksConstantsThatNoOperatorReads) {
  const auto import_neg = [](const Ints& shape, int input, int output) {
    File file;
    file.tensor({2});
    file.tensor(shape, {1, 2});
    file.op(kTfLiteBuiltinNeg, {input}, {output});
    file.end_subgraph({input}, {output});
    return import(file.finish());
  };
  EXPECT_TRUE(import_neg({2}, 1, 0).ok());
  EXPECT_REFUSAL(import_neg({3}, 1, 0), "tensor 1: it has 8 bytes of data, but its shape needs 12");
  EXPECT_REFUSAL(import_neg({2}, 0, 1), "operator 0: it writes constant tensor 1");
}

TEST(Import, NoOperatorTrustsItsOperands) {
  for (int code = 0; code <= kTfLiteBuiltinStablehloCase; ++code) {
    for (const int tensor : {kOmittedTensor, 0, 2}) {
      for (const size_t count : {0, 1, 2, 3, 4, 5, 12, 24, 48}) {
        const Result<Model> model = import_one(code, Ints(count, tensor));
        if (count == 0 || tensor == kOmittedTensor) {
          EXPECT_FALSE(model.ok()) << code;
        }
      }
    }
  }
}

// Each subgraph uses the next twice, and the last one uses subgraph `last_uses` if it is given.
Result<Model> import_nested(int levels, std::optional<int> last_uses = {}) {
  File file;
  for (int level = 0; level <= levels; ++level) {
    const Ints ids = {file.tensor({1}), file.tensor({1}), file.tensor({1})};
    if (level == levels && !last_uses) {
      file.op(kTfLiteBuiltinNeg, {ids[0]}, {ids[2]});
    } else {
      const int callee = level < levels ? level + 1 : *last_uses;
      file.composite(callee, ids[0], ids[1]);
      file.composite(callee, ids[1], ids[2]);
    }
    file.end_subgraph({ids[0]}, {ids[2]});
  }
  return import(file.finish());
}

TEST(Import, BoundsSubgraphs) {
  const Result<Model> nested = import_nested(6);
  Graph inlined = nested->graphs[0];
  inline_composites(inlined, *nested);
  EXPECT_EQ(inlined.nodes.size(), 64);
  EXPECT_REFUSAL(import_nested(50), "too many operations");
  EXPECT_REFUSAL(import_nested(1, 0), "call themselves");
  EXPECT_REFUSAL(import_nested(1, 7), "subgraph 7 does not exist");
}

TEST(Import, BoundsOperationsAndTensors) {
  const auto thousand_times = [](int tensors, int operators) {
    File file;
    for (int i = 0; i < tensors; ++i) file.tensor({});
    for (int i = 0; i < operators; ++i) file.op(kTfLiteBuiltinNeg, {}, {});
    file.end_subgraph({}, {}, 1000);
    file.tensor({}, std::vector<float>(3 << 20));  // Or the verifier would find too many tables.
    return import(file.finish());
  };
  EXPECT_REFUSAL(thousand_times(0, 251), "more than 250000 operations");
  EXPECT_REFUSAL(thousand_times(2001, 0), "more than 2000000 tensors");
}

TEST(Import, BoundsSharedLists) {
  File file;
  file.end_subgraph(Ints(1000, file.tensor({1})), {}, 1000);
  EXPECT_REFUSAL(import(file.finish()), "far more than it holds");
}

// A matrix of 2 by 4 in blocks of 1 by 2, whose rows have {0, 1} and {1} as their blocks.
Result<std::vector<uint8_t>> densified(const Ints& order, Ints segments, Ints indices,
                                       int block = 2) {
  const Ints block_map = {1};
  const Sparsity sparsity{
      order, block_map, {{2}, {0, std::move(segments), std::move(indices)}, {block}}};
  LINNET_ASSIGN(const auto dense, densify(sparsity, {2, 4}, bytes_of("\1\2\3\4\5\6"), 1));
  const auto* first = static_cast<const uint8_t*>(dense.get());
  return std::vector<uint8_t>(first, first + 8);
}

TEST(Import, ChecksSparseIndices) {
  EXPECT_EQ(*densified({0, 1, 2}, {0, 2, 3}, {0, 1, 1}),
            (std::vector<uint8_t>{1, 2, 3, 4, 0, 0, 5, 6}));
  EXPECT_REFUSAL(densified({0, 1}, {0, 2, 3}, {0, 1, 1}), "does not suit its rank");
  EXPECT_REFUSAL(densified({0, 1, 1}, {0, 2, 3}, {0, 1, 1}), "no permutation");
  EXPECT_REFUSAL(densified({0, 1, 2}, {0, 2}, {0, 1, 1}), "segments");
  EXPECT_REFUSAL(densified({0, 1, 2}, {0, 2, 4}, {0, 1, 1}), "segments");
  EXPECT_REFUSAL(densified({0, 1, 2}, {0, 2, 3}, {0, 1, 2}), "out of range");
  EXPECT_REFUSAL(densified({0, 1, 2}, {0, 2, 4}, {0, 1, 0, 1}), "more entries than its data");
  EXPECT_REFUSAL(densified({0, 1, 2}, {0, 2, 3}, {0, 1, 1}, 3), "do not divide");
}

TEST(Import, TableInTheManualIsCurrent) {
  std::stringstream page;
  page << std::ifstream(LINNET_OPERATORS_PAGE).rdbuf();
  const std::string heading = "## Operators\n\n";
  const std::string current =
      page.str().substr(0, page.str().find(heading)) + heading + operator_table_markdown();
  if (page.str() == current) return;
  const std::string mended = testing::TempDir() + "tflite-operators.md";
  std::ofstream(mended) << current;
  FAIL() << "run: cp " << mended << " " << LINNET_OPERATORS_PAGE;
}

}  // namespace
}  // namespace linnet::tflite
