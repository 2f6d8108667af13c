// The archive layer as commands, for test_archive.py.

#include "lanner/archive/download.h"
#include "lanner/archive/http.h"
#include "lanner/archive/safetensors.h"
#include "program.h"

namespace lanner::cli {
namespace {

void fetch(const OptionValues& arguments, Context& context) {
  context.observer.progress = [&](const Progress& progress) {
    context.document["fractions"].push_back(progress.fraction);
  };
  context.observer.stop_requested = [&] { return arguments.contains("--stop"); };
  const std::string repository = text_of(arguments.at("REPOSITORY"));
  context.document["file"] =
      lanner::fetch_published({.name = "model.safetensors", .repository = repository}, context.observer);
}

void fetch_published(const OptionValues& arguments, Context& context) {
  const std::string digest = text_of(arguments.at("SHA256"));
  const PublishedFile on_the_hub{"model.safetensors", digest, "maker/net", "c0ffee"};
  context.document["file"] =
      fetch_published(arguments.contains("--hub") ? on_the_hub : PublishedFile{"net.pth", digest}, context.observer);
}

void get_strictly(const OptionValues& arguments, Context& context) {
  try {
    http_get({.url = text_of(arguments.at("URL")), .stall_seconds = 1, .largest_bytes = 1000}, {});
  } catch (const HttpError& error) {
    context.document["error"] = error.what();
  }
}

void write_copy(const TensorFile& reader, const OptionValues& arguments) {
  std::string buffer;
  write_safetensors(text_of(arguments.at("TO")), reader.entries(), reader.metadata(), [&](size_t index) {
    buffer.resize(byte_size(reader.entries()[index]));
    reader.read(reader.entries()[index], buffer);
    return std::string_view(buffer);
  });
}

void copy(const OptionValues& arguments, Context& context) {
  const SafetensorsReader reader(text_of(arguments.at("FROM")));
  context.document["verified"] = reader.verify();
  write_copy(reader, arguments);
}

void copy_any(const OptionValues& arguments, Context& /*context*/) {
  write_copy(*open_tensor_file(text_of(arguments.at("FROM"))), arguments);
}

}  // namespace
}  // namespace lanner::cli

int main(int argc, char** argv) {
  using namespace lanner::cli;
  return run_program({{.name = "fetch", .options = {{"REPOSITORY"}, {"--stop"}}, .run = fetch},
                      {.name = "get-strictly", .options = {{"URL"}}, .run = get_strictly},
                      {.name = "fetch-published", .options = {{"SHA256"}, {"--hub"}}, .run = fetch_published},
                      {.name = "copy-any", .options = {{"FROM"}, {"TO"}}, .run = copy_any},
                      {.name = "copy", .options = {{"FROM"}, {"TO"}}, .run = copy}},
                     {argv + 1, argv + argc});
}
