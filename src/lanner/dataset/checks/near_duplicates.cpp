#include <fmt/format.h>
#include <opencv2/core.hpp>

#include <bit>
#include <bitset>
#include <cmath>
#include <numeric>

#include "lanner/base/random.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/input/folders.h"

namespace lanner {
namespace {

constexpr int frequencies = 8;  ///< a side, of the cosine transform whose signs are a picture's sketch

/// One of the eight ways to flip and turn a picture.
struct Pose {
  int bits = 0;

  bool mirrors_x() const { return (bits & 1) != 0; }
  bool mirrors_y() const { return (bits & 2) != 0; }
  bool swaps() const { return (bits & 4) != 0; }

  /// A point of the unit square.
  cv::Point2f operator()(cv::Point2f point) const {
    if (mirrors_x()) point.x = 1 - point.x;
    if (mirrors_y()) point.y = 1 - point.y;
    return swaps() ? cv::Point2f(point.y, point.x) : point;
  }
};

constexpr int poses = 8;

struct Picture {
  LabelledImage* image;
  size_t split;
  const Thumbnail* thumbnail;
  std::array<uint64_t, poses> sketches{};
};

std::array<uint64_t, poses> sketches_of(Thumbnail thumbnail) {
  cv::Mat waves;
  cv::Mat(thumbnail_side, thumbnail_side, CV_8U, thumbnail.data()).convertTo(waves, CV_32F);
  cv::dct(waves, waves);
  std::array<uint64_t, poses> sketches{};
  for (Pose pose; pose.bits < poses; ++pose.bits) {
    for (int y = 0; y < frequencies; ++y) {
      for (int x = 0; x < frequencies; ++x) {
        // Mirroring changes the sign of the odd waves.
        const bool changes = (pose.mirrors_x() && x % 2 == 1) != (pose.mirrors_y() && y % 2 == 1);
        const uint64_t is_positive = (waves.at<float>(y, x) > 0) != changes ? 1 : 0;
        sketches.at(pose.bits) |= is_positive << (pose.swaps() ? x * frequencies + y : y * frequencies + x);
      }
    }
  }
  return sketches;
}

using Cells = std::bitset<std::tuple_size_v<Thumbnail>>;

/// Of `a`, so posed, with `b` in its `cells`, once each is less the plane that fits it best: most photos are brighter
/// at one side. Differences of a few levels are noise, so plain pictures correlate with nothing.
double correlation(const Thumbnail& a, Pose pose, const Thumbnail& b, const Cells& cells) {
  cv::Matx<int, 5, 5> whole_sums;
  for (int y = 0; y < thumbnail_side; ++y) {
    for (int x = 0; x < thumbnail_side; ++x) {
      const int across = pose.mirrors_x() ? thumbnail_side - 1 - x : x;
      const int down = pose.mirrors_y() ? thumbnail_side - 1 - y : y;
      const size_t there = pose.swaps() ? across * thumbnail_side + down : down * thumbnail_side + across;
      const cv::Vec<int, 5> terms(a.at(y * thumbnail_side + x), b.at(there), 1, x, y);
      if (cells[there]) whole_sums += terms * terms.t();
    }
  }
  const cv::Matx<double, 5, 5> sums = whole_sums;
  const cv::Matx23d with_plane = sums.get_minor<2, 3>(0, 2);
  const cv::Matx22d left = sums.get_minor<2, 2>(0, 0) - with_plane * sums.get_minor<3, 3>(2, 2).inv() * with_plane.t();
  const double noise = 2 * sums(2, 2);
  return left(0, 1) / std::sqrt((left(0, 0) + noise) * (left(1, 1) + noise));
}

/// The share of the objects of `a`, so posed, that `b` has too, in about the same place and size.
double share_in_place(const LabelledImage& a, Pose pose, const LabelledImage& b) {
  constexpr size_t most_compared = 16;
  const auto in_shares = [](const LabelledImage& image, const Box& box, Pose own) {
    const cv::Size2f size(cv::Size(image.file.size.width, image.file.size.height));
    return cv::Rect2f(own({box.x1 / size.width, box.y1 / size.height}),
                      own({box.x2 / size.width, box.y2 / size.height}));
  };
  const size_t compared = std::min(a.objects.size(), most_compared);
  double found = 0;
  for (size_t i = 0; i < compared; ++i) {
    const Instance& object = a.objects[i * a.objects.size() / compared];
    const cv::Rect2f own = in_shares(a, object.box, pose);
    const auto is_same = [&](const Instance& other) {
      const cv::Rect2f box = in_shares(b, other.box, {});
      const double reach = std::clamp(0.5 * std::sqrt(own.area()), 0.02, 0.06);
      return other.class_index == object.class_index &&
             cv::norm(own.tl() + own.br() - box.tl() - box.br()) < 2 * reach &&
             std::abs(std::log(box.width / own.width)) < 0.25 && std::abs(std::log(box.height / own.height)) < 0.25;
    };
    found += std::ranges::any_of(b.objects, is_same) ? 1 : 0;
  }
  return found / static_cast<double>(compared);
}

/// The cells that no object touches; all of them, where that leaves too few to compare.
Cells scenery_of(const LabelledImage& image) {
  Cells cells = Cells().set();
  const auto cell = [](float coordinate, int length) {
    return std::clamp(static_cast<int>(coordinate * thumbnail_side / static_cast<float>(length)), 0,
                      thumbnail_side - 1);
  };
  for (const Instance& object : image.objects) {
    const auto [width, height] = image.file.size;
    for (int y = cell(object.box.y1, height); y <= cell(object.box.y2, height); ++y) {
      for (int x = cell(object.box.x1, width); x <= cell(object.box.x2, width); ++x)
        cells.reset(y * thumbnail_side + x);
    }
  }
  return 3 * cells.count() < cells.size() ? cells.set() : cells;
}

/// Short of the very same picture, the labels have a say, since a fixed camera gives alike pictures of different
/// objects. On a plain background, objects are alike and in place by chance, unless the images are named in a row.
bool are_alike(const Picture& a, Pose pose, const Picture& b, bool in_a_row) {
  constexpr double same_picture = 0.995;
  constexpr double next_frame = 0.96;
  // The more objects are in place, the less the pixels need to show.
  const bool has_several = std::min(a.image->objects.size(), b.image->objects.size()) >= 3;
  const double same_scene = has_several ? 0.6 : 0.8;
  const double same_scenery = has_several ? 0.5 : 0.75;
  const double likeness = correlation(*a.thumbnail, pose, *b.thumbnail, Cells().set());
  if (likeness < same_scene) return false;
  const bool shares_scenery = correlation(*a.thumbnail, pose, *b.thumbnail, scenery_of(*b.image)) >= same_scenery;
  if (shares_scenery && likeness >= same_picture) return true;
  if (a.image->objects.empty() || b.image->objects.empty() ||
      (!shares_scenery && likeness < (in_a_row ? next_frame : same_picture)))
    return false;
  const int back = pose.swaps() && pose.mirrors_x() != pose.mirrors_y() ? pose.bits ^ 3 : pose.bits;
  const double least_share = has_several ? 0.6 : 1;
  return share_in_place(*a.image, pose, *b.image) >= least_share &&
         share_in_place(*b.image, {back}, *a.image) >= least_share;
}

/// A key that puts frame9 before frame10, whatever the split, and keeps apart the frames of different folders.
std::string in_natural_order(const fs::path& file) {
  std::string name = file.stem();
  const size_t digits = name.size() - (name.find_last_not_of("0123456789") + 1);
  name.insert(name.size() - digits, 20 - std::min<size_t>(digits, 20), '0');
  const std::string folder = file.parent_path().filename();
  return (split_in_name(folder).empty() ? folder : "") + '/' + name;
}

class Scenes {
 public:
  explicit Scenes(std::vector<Picture> pictures) : pictures_(std::move(pictures)), leaders_(pictures_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  /// Frames of a video, and copies of a photo, are mostly named in a row.
  void compare_neighbours() {
    constexpr size_t reach = 3;
    const auto order = sorted_by([](const Picture& picture) { return in_natural_order(picture.image->file.path); });
    for (size_t i = 0; i < order.size(); ++i) {
      for (size_t j = i - std::min(i, reach); j < i; ++j) compare(order[i], {}, order[j], true);
    }
  }

  /// In each round, a few bits of the sketch choose a bucket, which keeps only its last few pictures. So each picture
  /// meets a bounded number of others, and a pair that is alike almost surely meets in some round.
  void compare_sketches() {
    constexpr int rounds = 32;
    constexpr size_t kept = 4;
    constexpr int most_differing_bits = 22;
    const auto order = sorted_by([](const Picture& picture) { return picture.image->content_hash; });
    const int width = static_cast<int>(std::bit_width(order.size()));
    for (int round = 0; round < rounds; ++round) {
      const uint64_t mask = bits_to_compare(round, width);
      struct Entry {
        uint64_t sketch = 0;
        size_t picture = SIZE_MAX;
      };
      std::vector<std::array<Entry, kept>> buckets(size_t{2} << width);
      const auto bucket_of = [&](uint64_t sketch) -> auto& {
        return buckets[(sketch & mask) * 0x9e3779b97f4a7c15 >> (63 - width)];
      };
      for (const size_t i : order) {
        const auto& sketches = pictures_[i].sketches;
        for (Pose pose; pose.bits < poses; ++pose.bits) {
          const uint64_t own = sketches.at(pose.bits);
          for (const auto& [sketch, other] : bucket_of(own)) {
            if (other != SIZE_MAX && std::popcount(sketch ^ own) <= most_differing_bits) compare(i, pose, other, false);
          }
        }
        auto& bucket = bucket_of(sketches[0]);
        std::shift_right(bucket.begin(), bucket.end(), 1);
        bucket[0] = {sketches[0], i};
      }
    }
  }

  /// Roboflow names the augmented copies of a photo alike, however much it has changed them.
  void join_named_copies() {
    std::unordered_map<std::string, size_t> first_with;
    for (size_t i = 0; i < pictures_.size(); ++i) {
      const std::string name = pictures_[i].image->file.path.filename();
      if (const size_t mark = name.find(".rf."); mark != std::string::npos)
        join(i, first_with.try_emplace(name.substr(0, mark), i).first->second);
    }
  }

  void mark_and_report(const Dataset& dataset, Findings& findings) {
    std::map<size_t, std::vector<size_t>> scenes;
    for (size_t i = 0; i < pictures_.size(); ++i) scenes[leader_of(i)].push_back(i);
    std::unordered_map<uint64_t, size_t> first_split_of;
    for (const Picture& picture : pictures_) first_split_of.try_emplace(picture.image->content_hash, picture.split);
    for (const auto& [leader, members] : scenes) {
      const auto hash_of = [&](size_t i) { return pictures_[i].image->content_hash; };
      const auto [least, most] = std::ranges::minmax(members, {}, hash_of);
      if (hash_of(least) == hash_of(most)) continue;
      for (const size_t i : members) {
        const Picture& own = pictures_[i];
        own.image->scene = hash_of(most);
        // The very same bytes have a message of their own.
        if (own.split == pictures_[members[0]].split || first_split_of[hash_of(i)] != own.split) continue;
        const auto direct = partners_.find(i);
        const Picture& other = pictures_[direct != partners_.end() ? direct->second : members[0]];
        findings.add(problems::near_leak,
                     {.file = own.image->file.path,
                      .excerpt = fmt::format("in {}, is like {} of {}", dataset.splits[own.split].name,
                                             path_in(dataset, other.image->file), dataset.splits[other.split].name)});
      }
    }
  }

 private:
  template <typename Key>
  std::vector<size_t> sorted_by(const Key& key) const {
    std::vector<std::pair<decltype(key(pictures_[0])), size_t>> keyed;
    for (size_t i = 0; i < pictures_.size(); ++i) {
      if (*pictures_[i].thumbnail != Thumbnail{}) keyed.emplace_back(key(pictures_[i]), i);
    }
    std::ranges::sort(keyed);
    std::vector<size_t> order;
    order.reserve(keyed.size());
    for (const auto& entry : keyed) order.push_back(entry.second);
    return order;
  }

  /// Of the slower waves, which a small shift changes least. The first bit, the mean, says nothing.
  static uint64_t bits_to_compare(int round, int count) {
    const Random random(0, round, "near-duplicates");
    uint64_t mask = 0;
    for (uint64_t draw = 0; std::popcount(mask) < std::min(count, 24); ++draw) {
      const uint64_t bit = 1 + random.at(draw) % 63;
      if (bit % frequencies + bit / frequencies < frequencies) mask |= uint64_t{1} << bit;
    }
    return mask;
  }

  size_t leader_of(size_t i) {
    while (leaders_[i] != i) i = leaders_[i] = leaders_[leaders_[i]];
    return i;
  }

  void compare(size_t i, Pose pose, size_t j, bool in_a_row) {
    if (leader_of(i) != leader_of(j) && are_alike(pictures_[i], pose, pictures_[j], in_a_row)) join(i, j);
  }

  void join(size_t i, size_t j) {
    leaders_[leader_of(i)] = leader_of(j);
    if (pictures_[i].split != pictures_[j].split) partners_.try_emplace(std::max(i, j), std::min(i, j));
  }

  std::vector<Picture> pictures_;  ///< in the order of their splits
  std::vector<size_t> leaders_;
  std::unordered_map<size_t, size_t> partners_;  ///< in an earlier split
};

}  // namespace

void find_near_duplicates(Dataset& dataset, const Thumbnails& thumbnails, Findings& findings) {
  std::vector<Picture> pictures;
  for (size_t split = 0; split < dataset.splits.size(); ++split) {
    for (LabelledImage& image : dataset.splits[split].images) {
      if (const auto found = thumbnails.find(image.content_hash); found != thumbnails.end())
        pictures.push_back({&image, split, &found->second, sketches_of(found->second)});
    }
  }
  Scenes scenes(std::move(pictures));
  scenes.compare_neighbours();
  scenes.compare_sketches();
  scenes.join_named_copies();
  scenes.mark_and_report(dataset, findings);
}

}  // namespace lanner
