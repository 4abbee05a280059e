// SPDX-License-Identifier: Apache-2.0

// nn-conformance: registers one GoogleTest test for each suite, device and operation.

#include <fnmatch.h>
#include <getopt.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>

#include "generated_tests/harness/results.h"
#include "generated_tests/harness/splits.h"
#include "generated_tests/harness/suites.h"
#include "generated_tests/harness/support_table.h"

namespace linnet::conformance {
namespace {

constexpr char kUsage[] = R"(Usage: nn-conformance [OPTION]... [--gtest_...]...
  --library PATH   the NNAPI library to test (default: the one built with this program)
  --device NAME    test this device alone; "default" lets the runtime choose and split models
  --models GLOB    only models whose name matches, such as 'CONV_2D/*/int8*'
  --every N        only one model in N, and at least one of each operation
  --html FILE      write the results as a page; for JUnit XML, see --gtest_output=xml:FILE
  --table          test nothing, but print which operations each device claims, as Markdown
)";

constexpr size_t kFailuresShown = 10;

std::filesystem::path own_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::string own_library() {
  const auto built = own_folder().parent_path() / "runtime/nnapi/libneuralnetworks.so";
  const auto installed = own_folder().parent_path() / "libneuralnetworks.so";
  return std::filesystem::exists(built) ? built : installed;
}

struct Options {
  std::string library = own_library();
  std::string device;
  std::string models = "*";
  std::string html;
  uint32_t every = 1;
  bool table = false;
};

Options parse_options(int argc, char** argv) {
  constexpr option kOptions[] = {{"library", required_argument, nullptr, 'l'},
                                 {"device", required_argument, nullptr, 'd'},
                                 {"models", required_argument, nullptr, 'm'},
                                 {"every", required_argument, nullptr, 'e'},
                                 {"html", required_argument, nullptr, 'h'},
                                 {"table", no_argument, nullptr, 't'},
                                 {}};
  Options options;
  opterr = 0;
  for (int key = 0; (key = getopt_long(argc, argv, "+", kOptions, nullptr)) != -1;) {
    if (key == 'l') {
      options.library = optarg;
    } else if (key == 'd') {
      options.device = optarg;
    } else if (key == 'm') {
      options.models = optarg;
    } else if (key == 'h') {
      options.html = optarg;
    } else if (key == 't') {
      options.table = true;
    } else if (key == 'e') {
      const char* end = optarg + std::strlen(optarg);
      options.every = 0;
      if (std::from_chars(optarg, end, options.every).ptr != end || options.every == 0) {
        throw Failure(std::string("--every takes a positive number, not ") + optarg);
      }
    } else {
      throw Failure(std::string("unknown option, or one without its value: ") + argv[optind - 1]);
    }
  }
  if (optind < argc) throw Failure(std::string("unexpected argument: ") + argv[optind]);
  return options;
}

std::vector<Spec> chosen_specs(const Options& options) {
  std::vector<Spec> specs = load_specs(own_folder() / "conformance.models");
  for (Spec& spec : specs) {
    uint32_t matches = 0;
    std::vector<Model> chosen;
    for (Model& model : spec.models) {
      if (fnmatch(options.models.c_str(), model.name.c_str(), 0) != 0) continue;
      // Picks one model from each run of N, at an offset that advances from run to run. With a
      // fixed offset, an even N would never pick NCHW or a feed.
      const uint32_t run = matches / options.every;
      if (matches++ % options.every == run % options.every) chosen.push_back(std::move(model));
    }
    spec.models = std::move(chosen);
  }
  std::erase_if(specs, [](const Spec& spec) { return spec.models.empty(); });
  if (specs.empty()) throw Failure("no model's name matches " + options.models);
  return specs;
}

std::vector<Device> chosen_devices(const Library& nn, const Options& options) {
  std::vector<Device> devices = nn.devices();
  if (!options.table) devices.push_back({"default"});
  if (options.device.empty()) return devices;
  std::string names;
  for (const Device& device : devices) {
    if (device.name == options.device) return {device};
    names += " " + device.name;
  }
  throw Failure("there is no device " + options.device + "; the library has:" + names);
}

// What all tests share.
struct Campaign {
  const Library& nn;
  std::optional<SplitWatcher> splits = {};
  Results results = {};
};

// Runs one spec's models. A test for each model would be hundreds of thousands of tests.
class SpecTest : public testing::Test {
 public:
  SpecTest(Campaign& campaign, const Suite& suite, const Device& device, const Spec& spec)
      : campaign_(campaign),
        suite_(suite),
        device_(device),
        spec_(spec),
        tally_(campaign.results[device.name][suite.name][spec.operation] = {}) {}

  void TestBody() override {
    for (const Model& model : spec_.models) {
      if (suite_.applies(model)) run(model);
    }
    RecordProperty("passed", std::to_string(tally_.passed));
    RecordProperty("not_supported", std::to_string(tally_.unsupported));
    RecordProperty("split", std::to_string(tally_.split));
    EXPECT_EQ(tally_.failed, 0u) << "The first failures:\n" << tally_.failures;
  }

 private:
  void run(const Model& model) {
    bool has_passed = false;
    try {
      has_passed = run_suite(suite_, campaign_.nn, device_, model);
      ++(has_passed ? tally_.passed : tally_.unsupported);
    } catch (const Failure& failure) {
      if (tally_.failed++ < kFailuresShown)
        tally_.failures += model.name + ": " + failure.what() + "\n";
    }
    if (campaign_.splits && campaign_.splits->saw_split() && has_passed) ++tally_.split;
  }

  Campaign& campaign_;
  const Suite& suite_;
  const Device& device_;
  const Spec& spec_;
  Tally& tally_;
};

void register_tests(Campaign& campaign, const Suite& suite, const Device& device,
                    const std::vector<Spec>& specs) {
  const std::string group = group_name(suite.name, device.name);
  for (const Spec& spec : specs) {
    // Only the runtime can split a model.
    if (spec.is_chains && (device.handle != nullptr || !suite.takes_chains)) continue;
    if (std::none_of(spec.models.begin(), spec.models.end(), suite.applies)) continue;
    testing::RegisterTest(group.c_str(), spec.operation.c_str(), nullptr, nullptr, __FILE__,
                          __LINE__, [&] { return new SpecTest(campaign, suite, device, spec); });
  }
}

int run(const Options& options) {
  // Linnet logs every refusal, and the suites provoke hundreds of thousands.
  setenv("LINNET_LOG", "off", /*overwrite=*/0);
  const Library nn(options.library);
  const std::vector<Device> devices = chosen_devices(nn, options);
  const std::vector<Spec> specs = chosen_specs(options);
  if (options.table) {
    std::fputs(support_table(nn, devices, specs).c_str(), stdout);
    return 0;
  }
  Campaign campaign{nn};
  if (devices.back().handle == nullptr && nn.has_accelerator()) campaign.splits.emplace();
  for (const Suite& suite : suites()) {
    for (const Device& device : devices) register_tests(campaign, suite, device, specs);
  }
  // Before the tests, so that a bad path costs no time.
  std::ofstream page;
  if (!options.html.empty()) page.open(options.html);
  if (!page) throw Failure("cannot write " + options.html + ": " + std::strerror(errno));
  const int status = RUN_ALL_TESTS();
  std::fputs(summary(campaign.results).c_str(), stdout);
  if (page.is_open() && !(page << html_page(campaign.results, options.library) << std::flush)) {
    throw Failure("cannot write " + options.html + ": " + std::strerror(errno));
  }
  return status;
}

}  // namespace
}  // namespace linnet::conformance

int main(int argc, char** argv) {
  const bool help = std::find(argv, argv + argc, std::string("--help")) != argv + argc;
  if (help) std::puts(linnet::conformance::kUsage);
  testing::InitGoogleTest(&argc, argv);
  if (help) return 0;
  try {
    return linnet::conformance::run(linnet::conformance::parse_options(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nn-conformance: %s\n", error.what());
    return 1;
  }
}
