// SPDX-License-Identifier: Apache-2.0

// The C functions for versions and models.
#include "runtime/tflite/c_api/handles.h"
#include "runtime/tflite/import/reader.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

using Callback = decltype(Reporter::callback);

template <typename Read>
TfLiteModel* create_model(const Reporter& reporter, const Read& read) {
  return reporter.find<TfLiteModel>([&]() -> Result<TfLiteModel*> {
    LINNET_ASSIGN(auto source, read());
    return new TfLiteModel{std::move(source)};
  });
}

}  // namespace

const char* TfLiteVersion() { return "2.19.1+linnet." LINNET_VERSION; }

const char* TfLiteExtensionApisVersion() { return TfLiteVersion(); }

int TfLiteSchemaVersion() { return 3; }

const char* TfLiteLinnetBuiltinOperatorName(int32_t code) { return builtin_name(code); }

TfLiteModel* TfLiteModelCreate(const void* model_data, size_t model_size) {
  return TfLiteModelCreateWithErrorReporter(model_data, model_size, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* model_data, size_t model_size,
                                                Callback reporter, void* user_data) {
  return create_model({reporter, user_data}, [&]() -> Result<std::shared_ptr<const SourceModel>> {
    LINNET_CHECK(model_data != nullptr, "the model's data is NULL");
    return read_model({static_cast<const std::byte*>(model_data), model_size});
  });
}

TfLiteModel* TfLiteModelCreateFromFile(const char* model_path) {
  return TfLiteModelCreateFromFileWithErrorReporter(model_path, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* model_path, Callback reporter,
                                                        void* user_data) {
  return create_model({reporter, user_data}, [&]() -> Result<std::shared_ptr<const SourceModel>> {
    LINNET_CHECK(model_path != nullptr, "the model's path is NULL");
    return read_model_file(model_path);
  });
}

void TfLiteModelDelete(TfLiteModel* model) { delete model; }
