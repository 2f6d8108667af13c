#include "lanner/dataset/input/image_finder.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <tuple>

#include "lanner/dataset/input/text.h"
#include "lanner/imaging/decode.h"

namespace lanner {
namespace {

using Candidates = std::span<const fs::path* const>;

std::string_view last_name(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1 &&
                           byte != 0;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    i += is_escape ? 2 : 0;
  }
  return plain;
}

/// The path of an address, or the picture that its query names, as in Label Studio's /data/local-files/?d=a.png.
std::string path_in_address(std::string_view address) {
  const size_t query = std::min(address.find_first_of("?#"), address.size());
  std::string path = percent_decoded(address.substr(0, query));
  for (const std::string_view parameter : split_fields(address.substr(query), "?&#")) {
    std::string value = percent_decoded(parameter.substr(parameter.find('=') + 1));
    if (!is_image_name(path) && is_image_name(value)) path = std::move(value);
  }
  return path;
}

/// Without what a labelling tool puts before an uploaded file's name: "a8ff6afc-", "17__" or a whole UUID.
std::string_view without_upload_prefix(std::string_view name) {
  constexpr std::string_view hex = "0123456789abcdef";
  constexpr size_t uuid_length = 36;
  const size_t digits = std::min(name.find_first_not_of(hex), name.size());
  const std::string_view rest = name.substr(digits);
  const bool is_date = name.starts_with("20") && name.find_first_not_of(hex.substr(0, 10)) == digits;
  if (digits > 0 && rest.starts_with("__")) return rest.substr(2);
  if (digits != 8 || !rest.starts_with('-') || is_date) return name;
  const bool is_uuid = name.size() > uuid_length + 1 && name.find_first_not_of("0123456789abcdef-") >= uuid_length;
  return is_uuid ? name.substr(uuid_length + 1) : rest.substr(1);
}

/// Those in the innermost folder around `label_file` that has any.
Candidates nearest(Candidates all, const fs::path& label_file) {
  for (fs::path folder = label_file.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    const std::string prefix = folder.native() + '/';
    const auto inside = std::ranges::equal_range(all, std::string_view(prefix), {}, [&](const fs::path* file) {
      return std::string_view(file->native()).substr(0, prefix.size());
    });
    if (!inside.empty()) return all.subspan(inside.begin() - all.begin(), inside.size());
  }
  return all;
}

bool is_jpeg_name(const fs::path& file) { return has_suffix(file, ".jpg") || has_suffix(file, ".jpeg"); }

}  // namespace

PictureRole role_of(const fs::path& picture, const fs::path& root) {
  // The innermost folder that says what it holds decides, and only by its last word: "face_mask_data" says nothing.
  PictureRole role = PictureRole::photo;
  for (const std::string_view name : split_fields(folders_below(picture, root), "/")) {
    std::vector<std::string> words = words_of(name);
    std::erase_if(words, [](const std::string& word) { return !split_in_name(word).empty(); });
    if (words.empty()) continue;
    const bool masks =
        has_word(words.back(), {"masks", "instances", "labels", "annotations", "gt", "panoptic"}) ||
        (words.size() == 1 && has_word(words[0], {"mask", "instance", "label", "annotation", "semantic"})) ||
        (words.front() == "segmentation" && (words.size() == 1 || has_word(words[1], {"object", "class"})));
    const bool drawings =
        words.back().starts_with("visuali") ||
        has_word(words.back(), {"viz", "overlay", "overlays", "preview", "previews", "thumbnails", "thumbs", "drawn"});
    role = drawings ? PictureRole::drawing : masks ? PictureRole::mask : PictureRole::photo;
  }
  return role;
}

bool is_images_name(std::string_view name) {
  const std::string folded = fold(name);
  return folded == "images" || folded == "image" || folded == "img" || folded == "imgs" || folded == "jpegimages";
}

std::string without_mask_word(const std::string& stem) {
  const size_t last = stem.find_last_of("_-. ");
  const bool has_ending =
      last != std::string::npos && has_word(stem.substr(last), {"mask", "masks", "instance", "instances", "inst",
                                                                "label", "labels", "seg", "segmentation", "gt"});
  return has_ending ? stem.substr(0, last) : stem;
}

std::string written_stem(std::string_view written) {
  const fs::path name = last_name(written);
  return is_image_name(name) || has_suffix(name, ".xml") ? name.stem() : name;
}

void ImageFinder::make_index() {
  if (std::exchange(indexed_, true)) return;
  std::vector<const fs::path*> files;
  for (const fs::path& file : folders_.files_under(root_)) {
    if (is_image_name(file)) files.push_back(&file);
  }
  std::ranges::sort(files, {}, [](const fs::path* file) -> const std::string& { return file->native(); });
  for (const fs::path* file : files) {
    const std::string stem = fold(file->stem().native());
    pictures_[stem].push_back(file);
    if (const auto bare = without_upload_prefix(stem); bare != stem) without_prefix_[std::string(bare)].push_back(file);
  }
  for (const fs::path* file : files) {
    const std::string stem = fold(file->stem().native());
    if (pictures_[stem].size() > 1)
      pictures_[fold(file->parent_path().filename().native()) + '/' + stem].push_back(file);
  }
}

bool ImageFinder::has_photo_called(const std::string& stem) {
  make_index();
  const auto entry = pictures_.find(fold(stem));
  return entry != pictures_.end() && std::ranges::any_of(entry->second, [&](const fs::path* file) {
           return role_of(*file, root_) == PictureRole::photo;
         });
}

std::vector<fs::path> ImageFinder::all() {
  std::vector<fs::path> images;
  for (const fs::path& file : folders_.files_under(root_)) {
    if (!is_image_name(file)) continue;
    const std::string stem = file.stem();
    const std::string photos_stem = without_mask_word(stem);
    const PictureRole role = role_of(file, root_);
    const bool is_png = has_suffix(file, ".png");
    // People who wear masks are photographed too, so most pictures are taken for labels only beside their photo.
    const bool is_derived = role == PictureRole::photo ? is_png && photos_stem != stem && has_photo_called(photos_stem)
                                                       : (role == PictureRole::mask && is_png) ||
                                                             has_photo_called(stem) || has_photo_called(photos_stem);
    if (!is_derived) images.push_back(file);
  }
  return images;
}

bool ImageFinder::is_named_after_picture(const fs::path& file) {
  return !find(file.stem().native(), file, "").files.empty();
}

ImageMatch ImageFinder::find(std::string_view written, const fs::path& label_file, std::string_view split,
                             const std::function<bool(const fs::path&)>& is_excluded) {
  make_index();
  ImageMatch match = find_spelled(pictures_, {written, label_file, split, is_excluded});
  if (!match.files.empty()) return match;
  const std::string decoded = percent_decoded(written);
  const std::string address = path_in_address(written);
  for (const std::string& spelling : {decoded, address}) {
    if (match.files.empty() && spelling != written)
      match = find_spelled(pictures_, {spelling, label_file, split, is_excluded});
  }
  if (!match.files.empty()) return match;
  const std::string_view name = last_name(address);
  match = find_spelled(pictures_, {without_upload_prefix(name), label_file, split, is_excluded});
  if (match.files.empty()) match = find_spelled(without_prefix_, {name, label_file, split, is_excluded});
  match.guess = ImageMatch::Guess::name;
  return match;
}

ImageMatch ImageFinder::find_spelled(const Index& index, const Search& search) {
  const std::string name(last_name(search.written));
  ImageMatch match = likeliest(index, written_stem(name), is_image_name(name), search);
  if (!is_image_name(name) || (!match.files.empty() && match.guess != ImageMatch::Guess::name)) return match;
  ImageMatch longer = likeliest(index, name, false, search);  // such as a.png.jpg
  return longer.files.empty() ? match : longer;
}

ImageMatch ImageFinder::likeliest(const Index& index, const std::string& stem, bool has_suffix, const Search& search) {
  const std::string key = fold(stem);
  const auto entry = index.find(key);
  if (entry == index.end()) return {};
  const std::string folded = fold(search.written);
  std::vector<std::string_view> folders = split_fields(folded, "/\\");
  if (!folders.empty()) folders.pop_back();
  std::erase_if(folders, [](std::string_view name) { return name == "." || name == ".."; });
  const std::string label_path = fold(search.label_file.native());

  // Frames of videos have one name in thousands of folders, and only a few of those can be meant.
  constexpr size_t most_compared = 32;
  Candidates candidates = entry->second;
  if (candidates.size() > most_compared) {
    const std::string folder =
        folders.empty() ? fold(search.label_file.parent_path().filename().native()) : std::string(folders.back());
    const auto alike = index.find(folder + '/' + key);
    const Candidates near = folders.empty() ? nearest(candidates, search.label_file) : candidates;
    candidates = alike != index.end() && alike->second.size() < near.size() ? Candidates(alike->second) : near;
  }

  ImageMatch best;
  std::tuple<bool, bool, bool, int64_t, int, int64_t, bool, bool, bool> best_rank;
  for (const fs::path* file : candidates) {
    if (*file == search.label_file || (search.is_excluded && search.is_excluded(*file))) continue;
    const std::string path = fold(file->native());
    const auto names = split_fields(path, "/");
    const bool exact = has_suffix && names.back() == last_name(folded);
    const int64_t ending =
        std::mismatch(folders.rbegin(), folders.rend(), names.rbegin() + 1, names.rend()).first - folders.rbegin();
    const bool beside = file->parent_path() == search.label_file.parent_path();
    const PictureRole role = role_of(*file, root_);
    // A picture in another kind of folder is a photo after all where the labels beside it, or its very name, say so.
    const bool is_vouched_for = (beside || ending > 0) && exact == has_suffix;
    const bool is_doubtful = role != PictureRole::photo && !is_vouched_for;
    if (is_doubtful && (role == PictureRole::drawing || !(exact || is_jpeg_name(*file)))) continue;

    const std::string_view own_split = split_of_file(*file, root_);
    const int split_fit = own_split == search.split ? 2 : own_split.empty() || search.split.empty() ? 1 : 0;
    const auto in_label_path = [&](std::string_view name) { return contains(label_path, name); };
    const bool among_labels = beside && has_word(names[names.size() - 2], {"xml", "xmls", "json", "jsons", "ann"});
    const std::tuple rank((role == PictureRole::photo && !among_labels) || ending > 0, split_fit > 0 || ending > 0,
                          exact, ending > 0 ? 2 + ending : split_fit, shared_depth(*file, search.label_file),
                          std::count_if(names.begin(), names.end() - 1, in_label_path), file->stem() == stem, beside,
                          is_images_name(names[names.size() - 2]));
    if (!best.files.empty() && rank < best_rank) continue;
    if (rank != best_rank) best.files.clear();
    best_rank = rank;
    best.files.push_back(*file);
    best.guess = exact != has_suffix || (is_doubtful && !is_jpeg_name(*file)) ? ImageMatch::Guess::name
                 : ending < std::ssize(folders)                               ? ImageMatch::Guess::folder
                                                                              : ImageMatch::Guess::nothing;
  }
  return best;
}

}  // namespace lanner
