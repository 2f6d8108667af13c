#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/archive/pickle.h"

struct zip;
namespace lanner {

/// A zip archive in memory. Throws std::invalid_argument with the cause.
class ZipArchive {
 public:
  /// The bytes must outlive it.
  explicit ZipArchive(std::string_view bytes);

  std::vector<std::string> names() const;
  /// Checked against its CRC. Refuses a member that is many times the size of the whole archive.
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  uint64_t largest_member_bytes_;
};

/// The tensors of a model that `torch.save` wrote, in its zip or its legacy form, or of a plain pickle of NumPy arrays.
/// It executes nothing. A module's class names are a JSON list under the metadata key "names".
/// Throws `damaged-weights`. It is for one thread at a time.
class PickleReader final : public TensorFile {
 public:
  static bool recognises(std::string_view bytes);

  PickleReader(fs::path file, MappedFile mapped);
  /// The bytes must outlive it.
  PickleReader(fs::path file, std::string_view bytes);

  void read(const TensorEntry& entry, std::span<char> buffer) const override;

 private:
  void open(std::string_view bytes);
  PickledModel open_zip(std::string_view bytes);
  PickledModel open_pickles(std::string_view bytes);
  std::string_view data_of(const PickledStorage& storage) const;

  std::optional<MappedFile> mapped_;
  std::optional<ZipArchive> zip_;
  std::string zip_folder_;
  std::string zip_pickle_;
  std::map<std::string_view, std::string_view> legacy_storages_;
  std::vector<PickledTensor> tensors_;
  /// The storage last read from the archive, since many tensors may share one.
  mutable std::string held_key_;
  mutable std::string held_;
};

}  // namespace lanner
