#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "lanner/base/random.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/checks/likeness.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// A key that puts frame9 before frame10, whatever the split, and keeps apart the frames of different folders.
std::string in_natural_order(const fs::path& file) {
  std::string name = file.stem();
  const size_t digits = name.size() - (name.find_last_not_of("0123456789") + 1);
  name.insert(name.size() - digits, 20 - std::min<size_t>(digits, 20), '0');
  const std::string folder = file.parent_path().filename();
  return (split_in_name(folder).empty() ? folder : "") + '/' + name;
}

/// Roboflow names the augmented copies of a photo alike, however much it has changed them. Empty for other names.
std::string name_of_original(const HashedImage& picture) {
  const std::string name = picture.image->file.path.filename();
  return name.substr(0, contains(name, ".rf.") ? name.find(".rf.") : 0);
}

class Scenes {
 public:
  explicit Scenes(std::vector<HashedImage> pictures) : pictures_(std::move(pictures)), leaders_(pictures_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  /// Frames of a video, and copies of a photo, are mostly named in a row.
  void compare_neighbours() {
    constexpr size_t reach = 3;
    const auto order = sorted_by([](const HashedImage& picture) { return in_natural_order(picture.image->file.path); });
    for (size_t i = 0; i < order.size(); ++i) {
      for (size_t j = i - std::min(i, reach); j < i; ++j) compare(order[i], {}, order[j], true);
    }
  }

  /// In each round, a few bits of the hash choose a bucket, which keeps only its last few pictures. So each picture
  /// meets a bounded number of others, and a pair that is alike almost surely meets in some round.
  void compare_hashes() {
    constexpr int rounds = 32;
    constexpr size_t kept = 4;
    constexpr int most_differing_bits = 22;
    const auto order = sorted_by([](const HashedImage& picture) { return picture.image->content_hash; });
    const int width = static_cast<int>(std::bit_width(order.size()));
    for (int round = 0; round < rounds; ++round) {
      const uint64_t mask = bits_to_compare(round, width);
      struct Entry {
        uint64_t hash = 0;
        size_t picture = SIZE_MAX;
      };
      std::vector<std::array<Entry, kept>> buckets(size_t{2} << width);
      const auto bucket_of = [&](uint64_t hash) -> auto& {
        return buckets[(hash & mask) * 0x9e3779b97f4a7c15 >> (63 - width)];
      };
      for (const size_t i : order) {
        const auto& hashes = pictures_[i].hashes;
        for (Facing facing; facing.bits < facings; ++facing.bits) {
          const uint64_t own = hashes.at(facing.bits);
          for (const auto& [hash, other] : bucket_of(own)) {
            if (other != SIZE_MAX && std::popcount(hash ^ own) <= most_differing_bits) compare(i, facing, other, false);
          }
        }
        auto& bucket = bucket_of(hashes[0]);
        std::shift_right(bucket.begin(), bucket.end(), 1);
        bucket[0] = {hashes[0], i};
      }
    }
  }

  void join_named_copies() {
    std::unordered_map<std::string, size_t> first_with;
    for (size_t i = 0; i < pictures_.size(); ++i) {
      if (const std::string name = name_of_original(pictures_[i]); !name.empty())
        join(i, first_with.try_emplace(name, i).first->second);
    }
  }

  /// A scene is a chain, whose ends need not be alike, so a leak is a picture that is itself like one of a later split.
  /// A large scene is a place or a fixed camera, where that is usual, and there a copy is far nearer than the rest.
  std::vector<Leak> leaks() {
    constexpr size_t most_copies = 16;
    constexpr size_t most_relabelled_copies = 4;
    std::vector<Leak> found;
    for (const auto& [leader, members] : scenes()) {
      if (pictures_[members.front()].split != 0 || pictures_[members.back()].split == 0) continue;
      const bool is_large = members.size() > most_copies;
      if (!is_large) compare_all(members);
      const double usual = is_large ? usual_unlikeness(members) : 0;
      const auto is_copy = [&](const Unlikeness& own) {
        return is_large ? own.total() < usual / 8
                        : members.size() <= most_relabelled_copies || own.labels < 0.6 * Unlikeness::other_objects;
      };
      for (const size_t i : members) {
        for (auto entry = nearest_.lower_bound({i, 0}); entry != nearest_.end() && entry->first.first == i; ++entry) {
          const auto& [other, gap] = entry->second;
          if (is_copy(gap)) found.push_back({pictures_[i].image, pictures_[other].image, pictures_[other].split});
        }
      }
    }
    return found;
  }

  void mark_and_report(const Dataset& dataset, Findings& findings) {
    std::unordered_map<uint64_t, size_t> first_split_of;
    for (const HashedImage& picture : pictures_) first_split_of.try_emplace(picture.image->content_hash, picture.split);
    for (const auto& [leader, members] : scenes()) {
      const auto hash_of = [&](size_t i) { return pictures_[i].image->content_hash; };
      const auto [least, most] = std::ranges::minmax(members, {}, hash_of);
      if (hash_of(least) == hash_of(most)) continue;
      for (const size_t i : members) {
        const HashedImage& own = pictures_[i];
        own.image->scene = hash_of(most);
        // The very same bytes have a message of their own.
        if (own.split == pictures_[members[0]].split || first_split_of[hash_of(i)] != own.split) continue;
        const auto direct = partners_.find(i);
        const HashedImage& other = pictures_[direct != partners_.end() ? direct->second : members[0]];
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

  /// The members of each, in the order of their splits.
  std::map<size_t, std::vector<size_t>> scenes() {
    std::map<size_t, std::vector<size_t>> by_leader;
    for (size_t i = 0; i < pictures_.size(); ++i) by_leader[leader_of(i)].push_back(i);
    return by_leader;
  }

  bool may_leak(size_t i, size_t j) const { return (pictures_[i].split == 0) != (pictures_[j].split == 0); }

  void compare(size_t i, Facing facing, size_t j, bool in_a_row) {
    if ((leader_of(i) == leader_of(j) && !may_leak(i, j)) || !are_alike(pictures_[i], facing, pictures_[j], in_a_row))
      return;
    if (leader_of(i) != leader_of(j)) join(i, j);
    if (may_leak(i, j)) offer_nearest(i, j, unlikeness(pictures_[i], facing, pictures_[j]));
  }

  void offer_nearest(size_t i, size_t j, Unlikeness gap) {
    const auto [trained, judged] = std::minmax(i, j);
    auto& nearest = nearest_.try_emplace({trained, pictures_[judged].split}, judged, gap).first->second;
    if (gap.total() < nearest.second.total()) nearest = {judged, gap};
  }

  /// Different photos may have had one name, so copies by name need some likeness too.
  void compare_all(const std::vector<size_t>& members) {
    for (const size_t i : members) {
      for (const size_t j : members) {
        if (i >= j || !may_leak(i, j)) continue;
        const std::string name = name_of_original(pictures_[i]);
        const bool is_named_alike = !name.empty() && name == name_of_original(pictures_[j]);
        for (Facing facing; facing.bits < facings; ++facing.bits) {
          compare(i, facing, j, false);
          if (!is_named_alike) continue;
          if (const double pixels = unlikeness(pictures_[i], facing, pictures_[j]).pixels; pixels < 0.5)
            offer_nearest(i, j, {.pixels = pixels});
        }
      }
    }
  }

  /// The median over pairs of members that are drawn by chance.
  double usual_unlikeness(std::vector<size_t> members) const {
    constexpr size_t most_drawn = 64;
    Random(0, 0, "usual unlikeness").keep_some(members, most_drawn, [&](size_t i) {
      return pictures_[i].image->content_hash;
    });
    std::vector<double> totals;
    for (size_t i = 1; i < members.size(); ++i)
      totals.push_back(unlikeness(pictures_[members[i - 1]], {}, pictures_[members[i]]).total());
    std::ranges::sort(totals);
    return totals[totals.size() / 2];
  }

  void join(size_t i, size_t j) {
    leaders_[leader_of(i)] = leader_of(j);
    if (pictures_[i].split != pictures_[j].split) partners_.try_emplace(std::max(i, j), std::min(i, j));
  }

  std::vector<HashedImage> pictures_;  ///< in the order of their splits
  std::vector<size_t> leaders_;
  std::unordered_map<size_t, size_t> partners_;  ///< in an earlier split
  /// For a picture of the first split, and a later split: the nearest picture there that is like it.
  std::map<std::pair<size_t, size_t>, std::pair<size_t, Unlikeness>> nearest_;
};

}  // namespace

std::vector<Leak> find_near_duplicates(Dataset& dataset, const Thumbnails& thumbnails, Findings& findings) {
  std::vector<HashedImage> pictures;
  for (size_t split = 0; split < dataset.splits.size(); ++split) {
    for (LabelledImage& image : dataset.splits[split].images) {
      if (const auto found = thumbnails.find(image.content_hash); found != thumbnails.end())
        pictures.push_back({&image, split, &found->second, hashes_of(found->second)});
    }
  }
  Scenes scenes(std::move(pictures));
  scenes.compare_neighbours();
  scenes.compare_hashes();
  scenes.join_named_copies();
  scenes.mark_and_report(dataset, findings);
  return scenes.leaks();
}

}  // namespace lanner
