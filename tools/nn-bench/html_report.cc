// SPDX-License-Identifier: Apache-2.0

// The --html report: one self-contained page, with no scripts and no external resources.
#include <array>

#include "tools/nn-bench/reports.h"
#include "tools/nn-bench/tables.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
:root { color-scheme: light dark; --faint: #8883; --soft: #777 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.7rem; margin-bottom: .5rem; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
.scroll { overflow-x: auto; margin-bottom: 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th { color: var(--soft); font-weight: 500 }
th, td { padding: .2rem .6rem; text-align: left; border-bottom: 1px solid var(--faint) }
td { white-space: pre }
td:nth-child(n+4):not(.r) { white-space: pre-wrap; overflow-wrap: anywhere }
.r { text-align: right }
.columns { display: flex; flex-wrap: wrap; gap: 0 3rem }
figure { flex: 1 1 24rem; margin: 0 0 1rem }
figcaption, .axis { color: var(--soft); font-size: .85rem }
.axis { display: flex; justify-content: space-between; border-top: 1px solid var(--soft) }
.histogram { display: flex; align-items: end; gap: 2px; height: 13rem }
.histogram div { flex: 1; background: #6b7f99 }
.strip { display: flex; height: 2.5rem; margin-bottom: 1rem }
.strip div { box-shadow: inset -1px 0 #fff8 }
.dot { display: inline-block; width: .7em; height: .7em; border-radius: 50%; margin-right: .5em }
.picture { position: relative; align-self: start; margin-bottom: 1rem }
.picture img { display: block; max-width: 100% }
.picture div { position: absolute; box-sizing: border-box; border: 2px solid #ffd400 }
.picture span { float: left; padding: 0 .3em; font-size: .75rem; white-space: pre; color: #000;
  background: #ffd400 }
.bar { width: 7rem; min-width: 4rem }
.bar div { height: .7em; min-width: 1px }
.right, .wrong { padding: .5rem 1rem; border-left: 4px solid #009e73; background: #009e7318 }
.wrong { border-color: #d22; background: #dd222218 }
</style>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : printable(text)) {
    const bool special = std::strchr("<>&\"'", letter) != nullptr;
    html += special ? cat("&#", int{letter}, ";") : std::string(1, letter);
  }
  return html;
}

// Okabe and Ito's colours, which colour-blind readers can tell apart. Null if `name` is not a
// device's.
const char* colour_of(std::string_view name) {
  constexpr std::array kColours = {"#e69f00", "#0072b2", "#009e73",
                                   "#cc79a7", "#56b4e9", "#d55e00"};
  const std::span<const Device* const> devices = all_devices();
  for (size_t i = 0; i < devices.size(); ++i) {
    if (devices[devices.size() - 1 - i]->info().name == name) return kColours[i % kColours.size()];
  }
  return nullptr;
}

// `last_cells` is HTML for the end of each row, or empty.
std::string to_html(const Table& table, std::span<const std::string> last_cells = {}) {
  const auto cells = [&](const std::vector<std::string>& row, const char* tag) {
    std::string html;
    for (size_t i = 0; i < row.size(); ++i) {
      html += cat("<", tag, table.alignment[i] == 'r' ? " class=r>" : ">");
      if (const char* colour = i == 0 ? colour_of(row[i]) : nullptr) {
        html += format("<span class=dot style='background:%s'></span>", colour);
      }
      html += escaped(row[i]);
    }
    return html;
  };
  std::string html = "<div class=scroll><table>\n";
  if (!table.header.empty()) html += cat("<tr>", cells(table.header, "th"), "\n");
  for (size_t i = 0; i < table.rows.size(); ++i) {
    html +=
        cat("<tr>", cells(table.rows[i], "td"), last_cells.empty() ? "" : last_cells[i], "</tr>\n");
  }
  return html + "</table></div>\n";
}

std::string histogram(const Distribution& times, const std::string& suffix) {
  constexpr size_t kBins = 40;
  // A few stragglers would squeeze all other runs into one bin.
  const double low = times.percentile(0);
  const double high = std::min(times.percentile(99), 2 * times.percentile(90));
  const double step = std::max((high - low) / kBins, 1e-9);
  std::array<size_t, kBins> counts{};
  for (const double time : times.sorted()) {
    ++counts[static_cast<size_t>(std::min((time - low) / step, kBins - 1.0))];
  }
  const auto most = static_cast<double>(*std::max_element(counts.begin(), counts.end()));
  std::string html = "<figure><div class=histogram>";
  for (size_t i = 0; i < kBins; ++i) {
    html += cat(format("<div style='height:%.1f%%' ", 100 * static_cast<double>(counts[i]) / most),
                "title='", count_of(counts[i], "run"), " from ",
                duration_text(low + step * static_cast<double>(i)), "'></div>");
  }
  return cat(html, "</div>\n<div class=axis><span>", duration_text(low), "</span><span>",
             duration_text((low + high) / 2), "</span><span>", duration_text(high),
             " or more</span></div>\n<figcaption>Latency of ",
             count_of(times.sorted().size(), "run"), suffix, "</figcaption></figure>\n");
}

std::string layers(const Trial& trial) {
  double longest = 1e-9;
  for (const LayerProfile& layer : trial.layers) longest = std::max(longest, layer.time);
  std::string strip = "<div class=strip>";
  for (const LayerProfile& layer : trial.layers) {
    const double percent = 100 * layer.time / longest;
    const char* colour = colour_of(layer.device);
    strip += cat(format("<div style='flex:%.3f;background:%s' title='", percent, colour),
                 escaped(cat(layer.kernel, ", ", duration_text(layer.time), ": ", layer.output)),
                 "'></div>");
  }
  std::vector<std::string> bars;
  for (const LayerProfile* layer : trial.slowest_first()) {
    bars.push_back(format("<td class=bar><div style='width:%.1f%%;background:%s'></div>",
                          100 * layer->time / longest, colour_of(layer->device)));
  }
  return cat(strip, "</div>\n", to_html(layer_table(trial), bars));
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const auto byte = [&](size_t at) {
    return at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0;
  };
  std::string text;
  for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    text += kDigits[(byte(bit / 8) << 8 | byte(bit / 8 + 1)) >> (10 - bit % 8) & 63];
  }
  return text.append(-text.size() % 4, '=');
}

std::string boxes(std::span<const Detection> detections, const Picture& picture) {
  std::string html =
      cat("<div class=columns><div class=picture><img alt='The picture, with its boxes' ",
          "src='data:image/jpeg;base64,", base64(picture.thumbnail), "'>\n");
  // The likeliest is drawn last, on top.
  for (auto box = detections.rbegin(); box != detections.rend(); ++box) {
    const Prediction& prediction = box->prediction;
    html += cat(
        format("<div style='left:%.2f%%;top:%.2f%%;right:%.2f%%;bottom:%.2f%%'><span>",
               100 * box->left, 100 * box->top, 100 * (1 - box->right), 100 * (1 - box->bottom)),
        prediction.label.empty() ? cat(prediction.index) : escaped(prediction.label),
        format(" %.2f</span></div>\n", prediction.score));
  }
  return cat(html, "</div>\n", to_html(detection_table(detections, picture)), "</div>\n");
}

std::string details(const Results& results, const Trial& trial, const std::string& suffix) {
  std::string html;
  const auto section = [&](const char* title, const std::string& body) {
    html += cat("<h2>", title, suffix, "</h2>\n", body);
  };
  if (const std::optional<Verdict>& verdict = trial.verdict) {
    section("Check", cat("<p class=", verdict->fault.empty() ? "right>" : "wrong>",
                         escaped(verdict_text(*verdict)), "</p>\n"));
  }
  if (!trial.predictions.empty()) section("Top five", to_html(prediction_table(trial)));
  if (trial.detections) section("Boxes", boxes(*trial.detections, *results.picture));
  section("Where it ran", to_html(partition_table(trial)));
  for (const std::string& failure : trial.failures) {
    html += cat("<p class=wrong>", escaped(failure_text(failure)), "</p>\n");
  }
  if (const Table refusals = refusal_table(trial); !refusals.rows.empty()) {
    html += to_html(refusals);
  }
  section("Layers", layers(trial));
  return html;
}

}  // namespace

std::string html_report(const Results& results) {
  const std::string title = escaped(results.model);
  const std::string caveat =
      results.caveat.empty() ? "" : cat("<p class=wrong>", escaped(results.caveat), "</p>\n");
  std::string html = cat(kHead, "<title>nn-bench: ", title, "</title>\n<h1>", title, "</h1>\n",
                         to_html(overview_table(results)), "<h2>Speed</h2>\n", caveat,
                         "<div class=columns>\n", to_html(timing_table(results)));
  std::string trials;
  for (const Trial& trial : results.trials) {
    const std::string suffix = results.trials.size() > 1 ? escaped(", with " + trial.name) : "";
    html += histogram(trial.timing.steady, suffix);
    trials += details(results, trial, suffix);
  }
  return cat(html, "</div>\n", trials, "</html>\n");
}

}  // namespace linnet::bench
