// SPDX-License-Identifier: Apache-2.0

// Hash tables and SKIP_GRAM. They need the string pool, so they run as external operations, like a
// program's own operators.
#include <algorithm>

#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {

// A map from strings to int64s, or the reverse. A string is stored as its index in the pool.
struct HashTable {
  struct Entry {
    int64_t key;
    int64_t value;
  };

  DType key_type;
  DType value_type;
  bool is_filled = false;
  std::vector<Entry> entries = {};  // Sorted by key.

  int64_t find(int64_t key, int64_t fallback) const {
    if (entries.empty() || key > entries.back().key) return fallback;
    // Labels, and a vocabulary's indices in the pool, are mostly consecutive.
    const uint64_t guess = static_cast<uint64_t>(key) - static_cast<uint64_t>(entries[0].key);
    if (guess < entries.size() && entries[guess].key == key) return entries[guess].value;
    const Entry& next = *std::ranges::lower_bound(entries, key, {}, &Entry::key);
    return next.key == key ? next.value : fallback;
  }
};

namespace {

int64_t element(const Value& value, DType type, int64_t index) {
  return type == DType::kString ? static_cast<const int32_t*>(value.data)[index]
                                : static_cast<const int64_t*>(value.data)[index];
}

// The base of these operations. It owns the memory of their output, of which there is at most one.
class StringOperation : public ExternalOperation {
 public:
  explicit StringOperation(const Operation& op)
      : strings_(op.scope.builder().strings()), name_(operator_name(op.source)) {}
  std::string name() const override { return name_; }

 protected:
  template <typename T>
  static void publish(std::vector<T>& elements, const Shape& shape, Value& output) {
    output.data = elements.data();
    output.capacity = elements.size() * sizeof(T);
    output.shape = shape;
  }

  std::shared_ptr<StringPool> strings_;
  std::vector<int32_t> indices_;
  std::vector<int64_t> numbers_;

 private:
  std::string name_;
};

class TableOperation : public StringOperation {
 public:
  TableOperation(const Operation& op, std::shared_ptr<HashTable> table)
      : StringOperation(op), table_(std::move(table)) {}

 protected:
  std::shared_ptr<HashTable> table_;
};

// As in TFLite, only a table's first import counts, and the first of equal keys.
class TableImport final : public TableOperation {
 public:
  using TableOperation::TableOperation;

  Status run(std::span<const Value* const> inputs, std::span<Value* const> /*outputs*/) override {
    const Value& keys = *inputs[0];
    const Value& values = *inputs[1];
    LINNET_CHECK(keys.shape == values.shape, "keys of shape ", keys.shape, " have values of shape ",
                 values.shape);
    if (table_->is_filled) return {};
    strings_->keep_all();
    const int64_t count = keys.shape.elements();
    std::vector<HashTable::Entry> entries(count);
    for (int64_t i = 0; i < count; ++i) {
      entries[i] = {element(keys, table_->key_type, i), element(values, table_->value_type, i)};
    }
    std::ranges::stable_sort(entries, {}, &HashTable::Entry::key);
    const auto repeats = [](const auto& a, const auto& b) { return a.key == b.key; };
    entries.erase(std::unique(entries.begin(), entries.end(), repeats), entries.end());
    table_->entries = std::move(entries);
    table_->is_filled = true;
    return {};
  }
};

class TableFind final : public TableOperation {
 public:
  using TableOperation::TableOperation;

  Result<std::vector<Shape>> prepare(std::span<const Shape> input_shapes) override {
    return std::vector{input_shapes[0]};
  }

  [[gnu::hot]] Status run(std::span<const Value* const> inputs,
                          std::span<Value* const> outputs) override {
    LINNET_CHECK(table_->is_filled, "the table is searched before it is filled");
    LINNET_CHECK(inputs[1]->shape.elements() > 0, "there is no default value");
    const int64_t fallback = element(*inputs[1], table_->value_type, 0);
    table_->value_type == DType::kString ? find(*inputs[0], fallback, indices_, *outputs[0])
                                         : find(*inputs[0], fallback, numbers_, *outputs[0]);
    return {};
  }

 private:
  template <typename T>
  void find(const Value& keys, int64_t fallback, std::vector<T>& results, Value& output) const {
    results.resize(keys.shape.elements());
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      results[i] = static_cast<T>(table_->find(element(keys, table_->key_type, i), fallback));
    }
    publish(results, keys.shape, output);
  }
};

class TableSize final : public TableOperation {
 public:
  using TableOperation::TableOperation;

  Result<std::vector<Shape>> prepare(std::span<const Shape> /*input_shapes*/) override {
    return std::vector{Shape{1}};
  }

  Status run(std::span<const Value* const> /*inputs*/, std::span<Value* const> outputs) override {
    numbers_.assign(1, std::ssize(table_->entries));
    publish(numbers_, {1}, *outputs[0]);
    return {};
  }
};

// Lists the n-grams of the first string that skip at most `max_skip_size` words between neighbours.
// An n-gram comes after the longer ones that extend it.
class SkipGram final : public StringOperation {
 public:
  explicit SkipGram(const Operation& op)
      : StringOperation(op), params_(op.params<TfLiteSkipGramParams>()) {}

  Status run(std::span<const Value* const> inputs, std::span<Value* const> outputs) override {
    LINNET_CHECK(inputs[0]->shape.elements() > 0, "there is no sentence");
    sentence_ = (*strings_)[static_cast<int32_t>(element(*inputs[0], DType::kString, 0))];
    split_sentence();
    indices_.clear();
    if (std::ssize(words_) >= params_.ngram_size) LINNET_TRY(list_ngrams());
    publish(indices_, {static_cast<int32_t>(indices_.size())}, *outputs[0]);
    return {};
  }

 private:
  // The number of n-grams can be exponential in the options.
  static constexpr size_t kMostBytes = 1 << 26;

  void split_sentence() {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    words_.clear();
    std::string_view rest = sentence_;
    for (size_t start = 0; (start = rest.find_first_not_of(kSpaces)) != std::string_view::npos;) {
      rest.remove_prefix(start);
      rest.remove_prefix(words_.emplace_back(rest.substr(0, rest.find_first_of(kSpaces))).size());
    }
  }

  Status list_ngrams() {
    size_t bytes = 0;
    ngram_.clear();
    for (int64_t next = 0; next < std::ssize(words_) || !ngram_.empty();) {
      if (next < std::ssize(words_) && std::ssize(ngram_) < params_.ngram_size &&
          (ngram_.empty() || next - ngram_.back() - 1 <= params_.max_skip_size)) {
        ngram_.push_back(next++);
        continue;
      }
      joined_.clear();
      for (const int64_t word : ngram_)
        joined_.append(joined_.empty() ? "" : " ").append(words_[word]);
      bytes += joined_.size();
      if (bytes > kMostBytes) return unsupported("its n-grams exceed ", kMostBytes, " bytes");
      if (params_.include_all_ngrams || std::ssize(ngram_) == params_.ngram_size) {
        indices_.push_back(strings_->intern(joined_));
      }
      next = ngram_.back() + 1;
      ngram_.pop_back();
    }
    return {};
  }

  TfLiteSkipGramParams params_;
  std::string sentence_;
  std::vector<std::string_view> words_;
  std::vector<int64_t> ngram_;
  std::string joined_;
};

bool has_types(const Operation& op, std::span<const TensorId> ids,
               std::initializer_list<DType> types) {
  return std::ranges::equal(
      ids, types, [&](TensorId id, DType type) { return id >= 0 && op.tensor(id).type == type; });
}

Status skip_gram(Operation& op) {
  LINNET_CHECK(
      has_types(op, op.inputs, {DType::kString}) && has_types(op, op.outputs, {DType::kString}),
      "it takes strings and gives strings");
  LINNET_CHECK(op.params<TfLiteSkipGramParams>().ngram_size > 0, "its n-grams have no words");
  return op.emit_external(std::make_shared<SkipGram>(op));
}

Status table_handle(Operation& op) {
  LINNET_TRY(op.expect(0, 0));
  LINNET_CHECK(op.outputs[0] == kNoTensor, "its output is not a resource handle");
  const auto& params = op.params<TfLiteHashtableParams>();
  const bool has_string_keys =
      params.key_dtype == kTfLiteString && params.value_dtype == kTfLiteInt64;
  if (!has_string_keys &&
      (params.key_dtype != kTfLiteInt64 || params.value_dtype != kTfLiteString)) {
    return unsupported("a table must map strings to int64, or int64 to strings");
  }
  ModelBuilder& builder = op.scope.builder();
  if (builder.strings() == nullptr) return unsupported("hash tables are not supported here");
  op.outputs[0] = builder.table_handle(params.table_id);
  std::shared_ptr<HashTable>& table = builder.table(op.outputs[0]);
  if (table != nullptr) return {};
  table = std::make_shared<HashTable>(has_string_keys ? HashTable{DType::kString, DType::kInt64}
                                                      : HashTable{DType::kInt64, DType::kString});
  return {};
}

template <typename Kind>
Status use_table(Operation& op) {
  LINNET_CHECK(!op.inputs.empty() && is_handle(op.inputs[0]), "it has no table");
  const std::shared_ptr<HashTable> table = op.scope.builder().table(op.inputs[0]);
  LINNET_CHECK(table != nullptr, "its handle names no table");
  op.inputs.erase(op.inputs.begin());
  const bool has_entries = has_types(op, op.inputs, {table->key_type, table->value_type});
  bool fits = has_entries && op.outputs.empty();
  if (std::is_same_v<Kind, TableFind>)
    fits = has_entries && has_types(op, op.outputs, {table->value_type});
  if (std::is_same_v<Kind, TableSize>)
    fits = op.inputs.empty() && has_types(op, op.outputs, {DType::kInt64});
  LINNET_CHECK(fits, "its operands do not fit a table from ", table->key_type, " to ",
               table->value_type);
  return op.emit_external(std::make_shared<Kind>(op, table));
}

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinHashtable, Op::kCount, table_handle, true},
    {kTfLiteBuiltinHashtableFind, Op::kExternal, use_table<TableFind>, true},
    {kTfLiteBuiltinHashtableImport, Op::kExternal, use_table<TableImport>, true},
    {kTfLiteBuiltinHashtableSize, Op::kExternal, use_table<TableSize>, true},
    {kTfLiteBuiltinSkipGram, Op::kExternal, skip_gram},
};

}  // namespace

std::span<const OperatorRow> string_operators() { return kRows; }

}  // namespace linnet::tflite
