// SPDX-License-Identifier: Apache-2.0

// The calls that compile a model, or ask what could be compiled.
#include "runtime/base/log.h"
#include "runtime/nnapi/compilation.h"
#include "runtime/nnapi/devices.h"
#include "runtime/nnapi/preflight.h"

using namespace linnet;
using namespace linnet::nnapi;

namespace {

// The preferred alignment and padding are both a cache line, so that no SIMD load straddles two
// lines and no line is shared with another buffer.
int get_preferred_multiple(const char* function, const ANeuralNetworksCompilation* compilation,
                           Side side, uint32_t index, uint32_t* result) {
  return api_call(function, [&]() -> Status {
    NNAPI_NEED(compilation);
    NNAPI_NEED(result);
    LINNET_TRY(compilation->object->check_finished());
    LINNET_TRY(compilation->object->model().port(side, index).status());
    *result = kBufferAlignment;
    return {};
  });
}

}  // namespace

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps) {
  return api_call(__func__, [&]() -> Status {
    NNAPI_NEED(model);
    NNAPI_NEED(supportedOps);
    LINNET_ASSIGN(const auto named, parse_devices(devices, numDevices));
    const ModelBuilder& builder = *model->object;
    LINNET_TRY(builder.check_finished());
    LINNET_ASSIGN(Settings settings, read_settings());
    LINNET_ASSIGN(CompileOptions options, options_for(std::move(settings), named));
    LINNET_ASSIGN(const Placement placement,
                  Program::forecast(builder.model(), std::move(options)));
    std::fill_n(supportedOps, builder.operation_count(), true);
    for (const Refusal& refusal : placement.orphans) supportedOps[refusal.operation] = false;
    if (!placement.provisional) return {};
    for (const auto& [operation, reason] : find_certain_failures(builder.model()->graphs[0])) {
      log(LogLevel::kInfo, reason.message());
      supportedOps[operation] = false;
    }
    return {};
  });
}

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation) {
  return api_create(__func__, compilation, "compilation", [&](auto& object) -> Status {
    NNAPI_NEED(model);
    LINNET_TRY(model->object->check_finished());
    object = std::make_shared<Compilation>(model->object, std::vector<const Device*>());
    return {};
  });
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation) {
  return api_create(__func__, compilation, "compilation", [&](auto& object) -> Status {
    NNAPI_NEED(model);
    LINNET_ASSIGN(auto named, parse_devices(devices, numDevices));
    LINNET_TRY(model->object->check_finished());
    object = std::make_shared<Compilation>(model->object, std::move(named));
    return {};
  });
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
  delete compilation;
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference) {
  return api_call(__func__, [&] {
    NNAPI_NEED(compilation);
    return compilation->object->set_preference(preference);
  });
}

int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
  return api_call(__func__, [&] {
    NNAPI_NEED(compilation);
    return compilation->object->set_priority(priority);
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token) {
  return api_call(__func__, [&] {
    NNAPI_NEED(compilation);
    NNAPI_NEED(cacheDir);
    NNAPI_NEED(token);
    return compilation->object->set_caching(cacheDir, token);
  });
}

int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration) {
  return api_call(__func__, [&] {
    NNAPI_NEED(compilation);
    return compilation->object->set_timeout(duration);
  });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return api_call(__func__, [&] {
    NNAPI_NEED(compilation);
    return compilation->object->finish();
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return get_preferred_multiple(__func__, compilation, Side::kInput, index, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return get_preferred_multiple(__func__, compilation, Side::kInput, index, padding);
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return get_preferred_multiple(__func__, compilation, Side::kOutput, index, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return get_preferred_multiple(__func__, compilation, Side::kOutput, index, padding);
}
