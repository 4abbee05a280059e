// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/cache.h"

#include "runtime/graph/constants.h"
#include "runtime/plan/cache_entry.h"

namespace linnet {
namespace {

void add_graph(Fingerprint& fingerprint, const Graph& graph) {
  fingerprint.add(graph.tensors.size(), graph.nodes.size()).add_lists(graph.inputs, graph.outputs);
  for (const Tensor& tensor : graph.tensors) {
    hash_tensor_type(fingerprint, tensor);
    if (tensor.is_constant())
      fingerprint.add_lists(std::span(tensor.values<std::byte>(), tensor.bytes()));
  }
  for (const Node& node : graph.nodes) {
    fingerprint.add(node.op, node.origin, !node.attributes.is_set());
    fingerprint.add_lists(node.inputs, node.outputs, node.attributes.bytes());
  }
}

// NNAPI's cache token alone cannot be trusted: programs reuse one for another model.
Digest key_of(const Device& device, const Graph& partition, const CompileOptions& options,
              bool relaxed) {
  Fingerprint fingerprint;
  fingerprint.add_lists(std::string_view(LINNET_VERSION), std::string_view(device.info().name),
                        std::string_view(device.info().version), options.settings.isa,
                        options.cache_token);
  fingerprint.add(options.settings.threads, relaxed);
  add_graph(fingerprint, partition);
  return fingerprint.digest();
}

}  // namespace

Result<std::unique_ptr<Executable>> compile_cached(const Device& device, Graph partition,
                                                   const CompileOptions& options,
                                                   CompileContext context) {
  const Settings& settings = options.settings;
  // The key hashes every weight, which would defeat leaving them in their file. A device that reads
  // files caches its packed weights itself.
  if (settings.cache_dir.empty() || device.info().reads_files) {
    return device.compile(std::move(partition), context);
  }

  CacheEntry entry(settings.cache_dir, key_of(device, partition, options, context.relaxed));
  auto cached = without_exceptions([&]() -> Result<std::unique_ptr<Executable>> {
    LINNET_ASSIGN(context.saved, entry.load());
    return device.compile(partition, context);
  });
  entry.log_lookup(cached.status());
  if (cached.ok()) return cached;

  context.saved = {};
  LINNET_ASSIGN(auto executable, device.compile(std::move(partition), context));
  entry.log_store(without_exceptions([&] { return entry.store(executable->save()); }));
  return executable;
}

}  // namespace linnet
