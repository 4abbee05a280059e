// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/params.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "runtime/tflite/import/params_generated.h"

namespace linnet::tflite {
namespace {

// For each C enumeration, the enumerators that the file's 0 and its highest value stand for.
template <typename Enum>
using Range = std::pair<Enum, Enum>;
constexpr std::tuple kRanges{
    std::pair{kTfLiteActNone, kTfLiteActSignBit},
    std::pair{kTfLiteCombinerTypeSum, kTfLiteCombinerTypeSqrtn},
    std::pair{kTfLiteFullyConnectedWeightsFormatDefault,
              kTfLiteFullyConnectedWeightsFormatShuffled4x16Int8},
    std::pair{kTfLiteLSTMFullKernel, kTfLiteLSTMBasicKernel},
    std::pair{kTfLiteLshProjectionUnknown, kTfLiteLshProjectionDense},
    std::pair{kTfLiteMirrorPaddingReflect, kTfLiteMirrorPaddingSymmetric},
    std::pair{kTfLitePaddingSame, kTfLitePaddingValid},
    std::pair{TfLiteReduceWindowFunctionUnsupported, TfLiteReduceWindowFunctionAny},
    std::pair{kTfLiteRngAlgorithmDefault, kTfLiteRngAlgorithmThreefry},
};

// Fills one TfLite...Params struct, for params_generated.h. `finish` reports a value in the file
// that the struct cannot hold.
class ParamsWriter {
 public:
  // Makes a zeroed struct, and returns it if there are options to fill it from.
  template <typename Params>
  Params* make(const void* options) {
    auto params = std::make_shared<Params>();
    params_ = params;
    return options ? params.get() : nullptr;
  }

  // As in TFLite, a 64-bit seed keeps its low half.
  template <typename Member, typename Value>
  requires std::is_arithmetic_v<Member>
  void set(Member& member, Value value, const char* /*name*/) {
    member = static_cast<Member>(value);
  }

  template <typename Enum>
  requires std::is_enum_v<Enum>
  void set(Enum& member, int value, const char* name) {
    const auto [first, last] = std::get<Range<Enum>>(kRanges);
    if (value < 0 || value > last - first) return refuse(name, value);
    member = static_cast<Enum>(first + value);
  }

  void set(TfLiteType& member, fb::TensorType value, const char* name) {
    member = to_c_type(value);
    if (member == kTfLiteNoType) refuse(name, static_cast<int>(value));
  }

  static void set(const char*& member, const flatbuffers::String* text, const char* /*name*/) {
    member = view(text).data();
  }

  // The setters of lists return the length. A pointer member points into the file, and an array
  // member gets a copy.
  template <typename T>
  int set(const T*& member, const flatbuffers::Vector<T>* list, const char* /*name*/) {
    member = view(list).data();
    return static_cast<int>(view(list).size());
  }

  template <typename T, size_t kRoom>
  int set(T (&member)[kRoom], const flatbuffers::Vector<T>* list, const char* name) {
    if (list == nullptr) return 0;
    if (list->size() > kRoom) {
      status_ = unsupported("its option ", name, " lists more than ", kRoom, " values");
      return 0;
    }
    std::memcpy(member, list->Data(), list->size() * sizeof(T));
    return static_cast<int>(list->size());
  }

  Result<std::shared_ptr<const void>> finish() {
    LINNET_TRY(status_);
    return std::move(params_);
  }

 private:
  void refuse(const char* name, int value) {
    status_ = unsupported("its option ", name, " has the unknown value ", value);
  }

  std::shared_ptr<const void> params_;
  Status status_;
};

}  // namespace

TfLiteType to_c_type(fb::TensorType type) {
  static constexpr TfLiteType kTypes[] = {
      kTfLiteFloat32, kTfLiteFloat16,      kTfLiteInt32,     kTfLiteUInt8,     kTfLiteInt64,
      kTfLiteString,  kTfLiteBool,         kTfLiteInt16,     kTfLiteComplex64, kTfLiteInt8,
      kTfLiteFloat64, kTfLiteComplex128,   kTfLiteUInt64,    kTfLiteResource,  kTfLiteVariant,
      kTfLiteUInt32,  kTfLiteUInt16,       kTfLiteInt4,      kTfLiteBFloat16,  kTfLiteInt2,
      kTfLiteUInt4,   kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2};
  const auto index = static_cast<uint8_t>(type);
  return index < std::size(kTypes) ? kTypes[index] : kTfLiteNoType;
}

Result<std::shared_ptr<const void>> read_params(int32_t code, const fb::Operator& op) {
  ParamsWriter writer;
  convert_options(static_cast<fb::Builtin>(code), op, writer);
  return writer.finish();
}

}  // namespace linnet::tflite
