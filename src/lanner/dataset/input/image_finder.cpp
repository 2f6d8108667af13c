#include "lanner/dataset/input/image_finder.h"

#include <algorithm>
#include <tuple>

#include "lanner/dataset/input/text.h"
#include "lanner/imaging/decode.h"

namespace lanner {

std::vector<fs::path> ImageFinder::all() const {
  std::vector<fs::path> images;
  for (const fs::path& file : folders_.files_under(root_)) {
    if (is_image_name(file) && !is_mask_picture(file, root_)) images.push_back(file);
  }
  return images;
}

std::vector<fs::path> ImageFinder::find(std::string_view stem, std::string_view written, const fs::path& label_file,
                                        std::string_view split) {
  if (!std::exchange(indexed_, true)) {
    for (const fs::path& file : folders_.files_under(root_)) {
      if (is_image_name(file)) by_stem_[fold(file.stem().native())].push_back(file);
    }
  }
  const auto entry = by_stem_.find(fold(stem));
  if (entry == by_stem_.end()) return {};

  const std::string folded = fold(written);
  const auto wanted = split_fields(folded, "/\\");
  const std::string label_path = fold(label_file.native());
  std::vector<fs::path> best;
  std::tuple<int, int64_t, int, int64_t, bool, bool> best_rank;
  for (const fs::path& file : entry->second) {
    const std::string path = fold(file.native());
    const auto names = split_fields(path, "/");
    const int64_t ending =
        std::mismatch(wanted.rbegin(), wanted.rend(), names.rbegin(), names.rend()).first - wanted.rbegin();
    // A picture in a mask folder is a photograph after all where a label file beside it, or its full name, says so.
    if (file == label_file) continue;
    const bool in_place = !is_mask_picture(file, root_);
    if (!in_place && ending == 0 && file.parent_path() != label_file.parent_path()) continue;
    const std::string_view own_split = split_of_file(file, root_);
    const int split_fit = own_split == split ? 2 : own_split.empty() || split.empty() ? 1 : 0;
    const auto in_label_path = [&](std::string_view name) { return contains(label_path, name); };
    const std::tuple rank(ending > 1 && in_place ? 3 + static_cast<int>(ending)
                          : in_place             ? split_fit
                                                 : -1,
                          shared_depth(file, label_file),
                          static_cast<int>(std::count_if(names.begin(), names.end() - 1, in_label_path)), ending,
                          file.stem() == stem, file.parent_path() == label_file.parent_path());
    if (!best.empty() && rank < best_rank) continue;
    if (rank != best_rank) best.clear();
    best_rank = rank;
    best.push_back(file);
  }
  return best;
}

std::string written_stem(std::string_view written) {
  const fs::path name = written.substr(written.find_last_of("/\\") + 1);
  return is_image_name(name) || has_suffix(name, ".xml") ? name.stem() : name;
}

}  // namespace lanner
