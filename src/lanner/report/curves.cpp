#include "lanner/report/curves.h"

#include <absl/crc/crc32c.h>
#include <fmt/format.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <set>

#include "lanner/base/diagnostic.h"
#include "lanner/base/packing.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/csv.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/shape.h"

namespace lanner::report {
namespace {

using Message = google::protobuf::UnknownFieldSet;

// Field numbers in TensorBoard's event.proto and summary.proto.
enum Field : uint8_t {
  wall_time = 1,
  event_step = 2,
  file_version = 3,
  summary = 5,
  session_log = 7,
  value = 1,
  tag = 1,
  simple_value = 2,
  status = 1
};

std::string serialised(const Message& message) {
  std::string bytes;
  message.SerializeToString(&bytes);
  return bytes;
}

/// As TFRecord has it: the length and the bytes, each with a masked CRC-32C.
std::string event_record(double time, double step, Field field, const std::string& content) {
  Message event;
  event.AddFixed64(wall_time, std::bit_cast<uint64_t>(time));
  event.AddVarint(event_step, static_cast<uint64_t>(step));
  event.AddLengthDelimited(field, content);
  const std::string bytes = serialised(event);
  const auto checked = [](std::string part) {
    pack(part, std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(part)), 15) + 0xa282ead8U);
    return part;
  };
  std::string length;
  pack(length, uint64_t{bytes.size()});
  return checked(length) + checked(bytes);
}

/// TensorBoard groups by what comes before the slash.
std::string tag_of(const std::string& column) {
  if (column.starts_with("loss")) return "loss/" + (column == "loss" ? "total" : column.substr(5));
  return (column.find("AP") != std::string::npos ? "val/" : "run/") + column;
}

std::string scalar_summary(const std::string& column, double number) {
  Message scalar;
  scalar.AddLengthDelimited(tag, tag_of(column));
  scalar.AddFixed32(simple_value, std::bit_cast<uint32_t>(static_cast<float>(number)));
  Message whole;
  whole.AddLengthDelimited(value, serialised(scalar));
  return serialised(whole);
}

}  // namespace

Series series_of(Log log, const std::string& column, std::string name, double unit, const std::string& along) {
  Series series{std::move(name)};
  for (const auto& row : log) {
    if (!row.contains(column) || !row.contains(along)) continue;
    series.x.push_back(row.at(along));
    series.y.push_back(row.at(column) / unit);
  }
  return series;
}

std::vector<std::map<std::string, double>> read_log(const fs::path& file) {
  std::vector<std::map<std::string, double>> rows;
  CsvRow header;
  stream_csv(file, [&](int /*line*/, const CsvRow& fields) {
    if (header.empty()) return void(header = fields);
    auto& row = rows.emplace_back();
    for (size_t i = 0; i < std::min(header.size(), fields.size()); ++i) {
      if (const auto value = parse_number(fields[i])) row[header[i]] = *value;
    }
  });
  return rows;
}

void add_curves(Page& page, Log log, int64_t budget_bytes) {
  page.section("Training");
  if (log.empty()) return page.paragraph("No step has been logged yet.");
  std::set<std::string> columns;
  for (const auto& row : log) {
    for (const auto& [column, value] : row) columns.insert(column);
  }
  Chart loss{"Loss", "step", {series_of(log, "loss", "total")}};
  Chart ap{.title = "AP on val", .x_label = "step", .up_to_one = true};
  for (const std::string& column : columns) {
    if (column.starts_with("loss_")) loss.series.push_back(series_of(log, column, column.substr(5)));
    if (column.starts_with("AP")) ap.series.push_back(series_of(log, column, "box " + column));
    for (const Shape& shape : all_shapes().subspan(1)) {
      if (column.starts_with(fmt::format("{}AP", shape.column_prefix)))
        ap.series.push_back(
            series_of(log, column, fmt::format("{} {}", shape.name, column.substr(shape.column_prefix.size()))));
    }
  }
  Chart memory{"Memory, MiB", "step", {series_of(log, "memory_bytes", "resident", mebibyte)}};
  if (const double budget = static_cast<double>(budget_bytes) / mebibyte; budget > 0)
    memory.series.push_back({"budget", {0, log.back().at("step")}, {budget, budget}, true});
  memory.series.push_back(series_of(log, "device_bytes", "device's peak", mebibyte));
  page.charts({ap, loss});
  page.section("Learning rate and memory", Place::folded);
  page.charts({{"Learning rate", "step", {series_of(log, "lr", "rate")}}, memory});
}

void EventFile::append(std::string_view records) {
  try {
    output_.value().append(records);
  } catch (const Error&) {
    output_.reset();  // so that the next update begins again
    throw;
  }
}

void EventFile::begin(double now) {
  std::error_code ignored;
  output_.reset();
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder_, ignored), {})) {
    if (file.extension() == ".lanner") remove_output(file);
  }
  output_.emplace(folder_ / fmt::format("events.out.tfevents.{:.3f}.lanner", now));
  written_steps_.clear();
  Message start;  // makes a TensorBoard that is open forget what it has read
  start.AddVarint(status, 1);
  append(event_record(now, 0, file_version, "brain.Event:2") + event_record(now, 0, session_log, serialised(start)));
}

void EventFile::update(Log log, double seconds) {
  const double now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  const double last = log.empty() ? 0 : log.back().at("step");
  if (!output_ || std::ranges::any_of(written_steps_, [&](const auto& one) { return one.second > last; })) begin(now);
  std::string records;
  for (const auto& row : log) {
    const double step = row.at("step");
    for (const auto& [column, number] : row) {
      if (column == "step" || column == "seconds" || step <= written_steps_[column]) continue;
      written_steps_[column] = step;
      records += event_record(now - seconds + row.at("seconds"), step, summary, scalar_summary(column, number));
    }
  }
  if (!records.empty()) append(records);
}

}  // namespace lanner::report
