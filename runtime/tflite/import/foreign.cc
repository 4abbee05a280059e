// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/foreign.h"

#include <algorithm>
#include <utility>

namespace linnet::tflite {
namespace {

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view kZip = "a zip archive, not a .tflite model: unpack the model from it";
constexpr std::string_view kWebPage = "a web page, not a .tflite model: download the raw file";

constexpr Magic kMagics[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model itself: run `git lfs pull`"},
    {0, "PK\3\4", kZip},
    {2, "PK\3\4", kZip},  // MediaPipe pads its .task bundles in front.
    {0, "\x1f\x8b", "a gzip archive, not a .tflite model: unpack it"},
    {0, "\x89HDF", "a Keras HDF5 model: convert it to .tflite"},
    {0, "GGUF", "a GGUF model, not a .tflite model"},
    {4, "ORTM", "an ONNX Runtime model: convert it to .tflite"},
    {4, "ET12", "an ExecuTorch program, not a .tflite model"},
};

// An ONNX model is a protocol buffer that starts with a small IR version in field 1, followed by
// another field of ModelProto.
bool is_onnx(std::string_view text) {
  constexpr std::string_view kNextFields = "\x12\x1a\x22\x28\x32\x3a\x42";
  constexpr char kVersionLimit = 32;
  return text.size() > 2 && text[0] == '\x08' && text[1] > 0 && text[1] < kVersionLimit &&
         kNextFields.find(text[2]) != std::string_view::npos;
}

bool is_web_page(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.starts_with("<!DOCTYPE") || text.starts_with("<!doctype") ||
         text.starts_with("<html");
}

}  // namespace

std::string_view describe_foreign_file(std::span<const std::byte> bytes) {
  if (bytes.empty()) return "empty";
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const Magic& magic : kMagics) {
    if (text.size() > magic.offset && text.substr(magic.offset).starts_with(magic.bytes)) {
      return magic.description;
    }
  }
  if (is_onnx(text)) return "an ONNX model: convert it to .tflite";
  if (is_web_page(text)) return kWebPage;
  return "not a .tflite model: it lacks the identifier TFL3";
}

std::string_view accelerator_of(std::string_view custom_name) {
  constexpr std::pair<std::string_view, std::string_view> kAccelerators[] = {
      {"edgetpu-custom-op", "the Edge TPU"},
      {"ethos-u", "an Ethos-U, by Vela"},
      {"DISPATCH_OP", "an NPU, by LiteRT's ahead-of-time compiler"},
      {"NeutronGraph", "NXP's Neutron"},
      {"vsi-npu", "a VeriSilicon NPU"},
  };
  for (const auto& [name, accelerator] : kAccelerators) {
    if (name == custom_name) return accelerator;
  }
  return {};
}

}  // namespace linnet::tflite
