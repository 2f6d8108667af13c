#include "lanner/archive/pickle_reader.h"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <stdexcept>

#include "lanner/base/json.h"

namespace lanner {
namespace {

constexpr std::string_view zip_signature = "PK\x03\x04";
/// After the protocol, the number with which the legacy form begins.
constexpr std::string_view legacy_signature = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// Python 3 has no bytes in protocol 2, so it writes them as the characters U+0000 to U+00FF.
std::string bytes_from_text(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto first = static_cast<uint8_t>(text[i]);
    bytes += static_cast<char>(first < 0x80 || i + 1 == text.size() ? first : first << 6 | (text[++i] & 0x3f));
  }
  return bytes;
}

/// Copies the dimensions from `axis` on, and gives the end of what it wrote.
char* copy_strided(const PickledTensor& tensor, size_t axis, int64_t element_bytes, const char* from, char* to) {
  const std::vector<int64_t>& shape = tensor.entry.shape;
  int64_t dense = 1;
  size_t rest = shape.size();
  for (; rest > axis && (shape[rest - 1] == 1 || tensor.strides[rest - 1] == dense); --rest) dense *= shape[rest - 1];
  if (rest == axis) return std::copy_n(from, dense * element_bytes, to);
  for (int64_t i = 0; i < shape[axis]; ++i) {
    to = copy_strided(tensor, axis + 1, element_bytes, from + i * tensor.strides[axis] * element_bytes, to);
  }
  return to;
}

}  // namespace

ZipArchive::ZipArchive(std::string_view bytes)
    : archive_(nullptr, zip_discard), largest_member_bytes_(8 * bytes.size()) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  throw std::invalid_argument("it is cut short, or not a sound zip archive");
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> all;
  for (int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) all.emplace_back(name);
  }
  return all;
}

std::string ZipArchive::read(const std::string& name) const {
  zip_stat_t status;
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen(archive_.get(), name.c_str(), 0),
                                                                 zip_fclose);
  if (member && zip_stat(archive_.get(), name.c_str(), 0, &status) == 0 && status.size <= largest_member_bytes_) {
    std::string bytes(status.size, '\0');
    char past_end = 0;
    // The CRC is checked on reaching the end.
    if (zip_fread(member.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
        zip_fread(member.get(), &past_end, 1) == 0) {
      return bytes;
    }
  }
  throw std::invalid_argument(fmt::format("its member {:.100} is missing or unreadable", name));
}

bool PickleReader::recognises(std::string_view bytes) {
  // A safetensors file may begin with any two bytes, but the top half of its header's length is zero.
  const bool is_safetensors = bytes.size() > 8 && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
  return !is_safetensors && (bytes.starts_with(zip_signature) || bytes.starts_with('\x80'));
}

PickleReader::PickleReader(fs::path file, MappedFile mapped) : TensorFile(std::move(file)), mapped_(std::move(mapped)) {
  open(mapped_->bytes());
}

PickleReader::PickleReader(fs::path file, std::string_view bytes) : TensorFile(std::move(file)) { open(bytes); }

void PickleReader::open(std::string_view bytes) {
  try {
    PickledModel model = bytes.starts_with(zip_signature) ? open_zip(bytes) : open_pickles(bytes);
    tensors_ = std::move(model.tensors);
    settings_ = std::move(model.settings);
    if (!model.class_names.empty()) metadata_["names"] = json_text(model.class_names, -1);
  } catch (const std::invalid_argument& cause) {
    fail_damaged(cause.what());
  }
  std::erase_if(tensors_, [this](const PickledTensor& tensor) {
    if (find(tensor.entry.name) != nullptr) return true;
    add(tensor.entry);
    return false;
  });
}

PickledModel PickleReader::open_zip(std::string_view bytes) {
  constexpr std::string_view pickle_name = "/data.pkl";
  const std::vector<std::string> names = zip_.emplace(bytes).names();
  const auto name = std::ranges::find_if(names, [&](const std::string& one) { return one.ends_with(pickle_name); });
  if (name == names.end()) throw std::invalid_argument("it is a zip archive, but not one that PyTorch wrote");
  zip_folder_ = name->substr(0, name->size() - pickle_name.size()) + "/data/";
  zip_pickle_ = zip_->read(*name);
  std::string_view rest = zip_pickle_;
  return model_in(Pickle(rest).root());
}

PickledModel PickleReader::open_pickles(std::string_view bytes) {
  const bool is_legacy = bytes.substr(0, 32).find(legacy_signature) != std::string_view::npos;
  // The signature, a version and facts about the writer come first.
  for (int skipped = 0; is_legacy && skipped < 3; ++skipped) const Pickle heading(bytes);
  const Pickle pickle(bytes);
  if (is_legacy) {
    std::map<std::string_view, int64_t> sizes;
    for (const Pickled& value : pickle.values()) {
      if (const auto storage = storage_in(value)) sizes[storage->key] = storage->bytes;
    }
    const Pickle keys(bytes);
    for (const Pickled* key : keys.root().items) {
      take_number(bytes, 8);  // the count of elements, which the pickle has given
      legacy_storages_[key->text] = take_bytes(bytes, sizes[key->text]);
    }
  }
  return model_in(pickle.root());
}

std::string_view PickleReader::data_of(const PickledStorage& storage) const {
  if (storage.data_is_text) {
    held_key_.clear();
    return held_ = bytes_from_text(storage.data);
  }
  if (storage.key.empty()) return storage.data;
  if (!zip_) return legacy_storages_.contains(storage.key) ? legacy_storages_.at(storage.key) : "";
  if (held_key_ != storage.key) {
    held_ = zip_->read(zip_folder_ + std::string(storage.key));
    held_key_ = storage.key;
  }
  return held_;
}

void PickleReader::read(const TensorEntry& entry, std::span<char> buffer) const {
  const PickledTensor& tensor = tensors_[index_of(entry)];
  if (std::ssize(buffer) != byte_size(tensor.entry)) throw std::invalid_argument("wrong buffer size for " + entry.name);
  if (buffer.empty()) return;
  try {
    const std::string_view data = data_of(tensor.storage);
    if (std::ssize(data) < tensor.storage.bytes) throw std::invalid_argument("a tensor lacks its data");
    const int64_t element_bytes = byte_size({"", tensor.entry.dtype, {}});
    copy_strided(tensor, 0, element_bytes, data.data() + tensor.offset * element_bytes, buffer.data());
  } catch (const std::invalid_argument& cause) {
    fail_damaged(cause.what());
  }
  if (mapped_) mapped_->release_pages();
}

}  // namespace lanner
