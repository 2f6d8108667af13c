#include "lanner/labelling/queue.h"

#include <fmt/format.h>
#include <opencv2/core.hpp>

#include "lanner/base/random.h"
#include "lanner/dataset/findings.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

constexpr std::array<size_t, 2> usual_candidates{32, 4};
constexpr double hold_seconds = 600;  ///< after which a tab is taken to be closed
constexpr size_t most_appearances = 256;

/// Releases a lock while it lasts.
class Unlocked {
 public:
  explicit Unlocked(Queue::Lock& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }

 private:
  Queue::Lock& lock_;
};

}  // namespace

Queue::Queue(const Project& project, uint64_t seed, const Observer& observer) : project_(project), observer_(observer) {
  for (const auto& [id, one] : project.pictures()) {
    if (!one.is_touched()) waiting_.at(one.split == "val" ? 1 : 0).push_back(id);
    if (one.is_touched()) note_saved(id);
  }
  shown_ = std::ssize(seen_ids_);
  const Random random(seed, 0, "candidates");
  for (std::deque<PictureId>& ids : waiting_) std::ranges::sort(ids, {}, [&](PictureId id) { return random.at(id); });
}

void Queue::see(PictureId id, const Thumbnail& thumbnail) {
  if (seen_ids_.insert(id).second) seen_.add(id, thumbnail);
}

void Queue::note_saved(PictureId id) {
  const Picture& own = picture(id);
  see(id, own.thumbnail);
  candidates_.erase(id);
  if (!own.is_confirmed() || !own.remarks.empty()) return void(unfinished_.insert(id));
  unfinished_.erase(id);
  std::erase(put_off_, id);
  std::erase_if(holds_, [&](const auto& entry) { return entry.second.id == id; });
}

void Queue::put_off(PictureId id) {
  std::erase_if(holds_, [&](const auto& entry) { return entry.second.id == id; });
  std::erase(put_off_, id);
  if (unfinished_.contains(id)) put_off_.push_back(id);
}

bool Queue::is_held(PictureId id) const {
  return std::ranges::any_of(holds_, [&](const auto& entry) { return entry.second.id == id; });
}

std::optional<PictureId> Queue::unfinished(bool takes_put_off) const {
  if (takes_put_off) {
    const auto found = std::ranges::find_if(put_off_, [&](PictureId id) { return !is_held(id); });
    return found != put_off_.end() ? std::optional(*found) : std::nullopt;
  }
  // The one that was being worked on, and of suspects those with the most remarks.
  const auto urgency = [&](PictureId id) {
    const Picture& own = picture(id);
    return std::tuple(!own.is_confirmed(), own.remarks.size(), own.saved_at);
  };
  std::optional<PictureId> best;
  for (const PictureId id : unfinished_) {
    if ((!best || urgency(id) > urgency(*best)) && !is_held(id) && std::ranges::count(put_off_, id) == 0) best = id;
  }
  return best;
}

std::optional<PictureId> Queue::next(const std::string& tab, Lock& lock) {
  if (const auto own = holds_.find(tab); own != holds_.end()) {
    own->second.since = {};
    return own->second.id;
  }
  std::erase_if(holds_, [](const auto& entry) { return entry.second.since.seconds() > hold_seconds; });
  const bool is_for_validation = shown_ % 5 == 4;
  std::optional<PictureId> id = unfinished(false);
  if (!id) id = untouched(is_for_validation, lock);
  if (!id) id = untouched(!is_for_validation, lock);
  if (!id) id = unfinished(true);
  // A tab that was closed must not keep the last pictures.
  if (!id && !holds_.empty())
    id =
        std::ranges::max_element(holds_, {}, [](const auto& entry) { return entry.second.since.seconds(); })->second.id;
  if (id) holds_[tab] = {*id};
  return id;
}

std::shared_ptr<Candidate> Queue::candidate(PictureId id, Lock& lock) {
  if (const auto found = candidates_.find(id); found != candidates_.end()) return found->second;
  const fs::path file = picture(id).source;
  const auto fresh = std::make_shared<Candidate>(id, ++arrivals_);
  {
    const Unlocked meanwhile(lock);
    fresh->examined = examine(file);
  }
  return picture(id).is_touched() ? fresh : candidates_.try_emplace(id, fresh).first->second;
}

bool Queue::admit(bool for_validation, Lock& lock) {
  std::deque<PictureId>& ids = waiting_.at(for_validation ? 1 : 0);
  if (ids.empty()) return false;
  const PictureId id = ids.front();
  try {
    if (!seen_ids_.contains(id)) candidate(id, lock);
  } catch (const Error& error) {
    observer_.diagnostic({.code = "picture-passed-over",
                          .severity = Severity::warning,
                          .message = fmt::format("{} is not offered: {}", picture(id).name, error.what()),
                          .help = "copy it again from its source",
                          .examples = {{.file = picture(id).source}}});
  }
  // Only now, so that another thread does not take the last picture for gone.
  if (!ids.empty() && ids.front() == id) ids.pop_front();
  return true;
}

bool Queue::top_up(double share, Lock& lock) {
  for (const bool for_validation : {true, false}) {
    const auto count = std::ranges::count_if(candidates_, [&](const auto& entry) {
      return !seen_ids_.contains(entry.first) && (picture(entry.first).split == "val") == for_validation;
    });
    const double wanted = share * static_cast<double>(usual_candidates.at(for_validation ? 1 : 0));
    if (static_cast<double>(count) < wanted && admit(for_validation, lock)) return true;
  }
  return false;
}

void Queue::compare_with_seen(Candidate& candidate) const {
  const SeenPictures::Match match =
      seen_.nearest(candidate.id, candidate.examined.thumbnail, std::exchange(candidate.compared, seen_.count()));
  if (match.likeness > candidate.nearest.likeness) candidate.nearest = match;
}

/// For each, 1 less its greatest cosine with a picture that was shown, around the mean of them all.
std::vector<double> Queue::novelties(std::span<const std::shared_ptr<Candidate>> candidates) const {
  cv::Mat rows;
  for (const cv::Mat& row : appearances_) rows.push_back(row);
  const int shown = rows.rows;
  for (const auto& one : candidates) rows.push_back(one->drafted.appearance);
  std::vector<double> novelty(candidates.size(), 1);
  if (shown == 0) return novelty;
  cv::Mat mean;
  cv::reduce(rows, mean, 0, cv::REDUCE_AVG);
  for (int row = 0; row < rows.rows; ++row) cv::normalize(rows.row(row) - mean, rows.row(row));
  for (size_t i = 0, row = shown; i < candidates.size(); ++i) {
    if (candidates[i]->drafted.appearance.empty()) continue;
    const cv::Mat own = rows.row(static_cast<int>(row++));
    for (int other = 0; other < shown; ++other) novelty[i] = std::min(novelty[i], 1 - own.dot(rows.row(other)));
  }
  return novelty;
}

std::vector<std::shared_ptr<Candidate>> Queue::ranked(bool for_validation) {
  std::vector<std::shared_ptr<Candidate>> open;
  for (const auto& [id, one] : candidates_) {
    if (seen_ids_.contains(id) || (picture(id).split == "val") != for_validation) continue;
    compare_with_seen(*open.emplace_back(one));
  }
  const std::vector<double> novelty = novelties(open);
  std::map<PictureId, std::tuple<bool, bool, double>> worth;
  for (size_t i = 0; i < open.size(); ++i) {
    const Candidate& one = *open[i];
    // A picture in which the model sees nothing may show something new to it.
    const double lesson = (0.5 + one.drafted.doubt) * std::sqrt(std::max(0.0, novelty[i]));
    worth[one.id] = {one.nearest.likeness < alike_from, one.drafted.round > 0,
                     for_validation || one.drafted.round == 0 ? -static_cast<double>(one.arrival) : lesson};
  }
  std::ranges::stable_sort(open, std::greater(), [&](const auto& one) { return worth[one->id]; });
  return open;
}

bool Queue::is_copy(const Candidate& candidate, Lock& lock) const {
  if (candidate.nearest.likeness < alike_from) return false;
  const Facing facing = candidate.nearest.facing;
  const fs::path other = project_.file_of(picture(candidate.nearest.id));
  const PixelRange range = project_.pixel_range();
  const Unlocked meanwhile(lock);
  bool is_one = false;
  Findings().attempt([&] {
    is_one = is_near_copy(picture_of(candidate.examined.image.file, range, near_copy_side), facing,
                          picture_of(inspect_image(other), range, near_copy_side));
  });
  return is_one;
}

std::optional<PictureId> Queue::untouched(bool for_validation, Lock& lock) {
  constexpr size_t enough_alike = 4;
  while (true) {
    const auto open = ranked(for_validation);
    const bool has_a_choice = !open.empty() && (open[0]->nearest.likeness < alike_from || open.size() >= enough_alike);
    if (!has_a_choice && admit(for_validation, lock)) continue;
    if (open.empty()) return std::nullopt;
    const Candidate& best = *open[0];
    if (is_copy(best, lock)) {
      candidates_.erase(best.id);
    } else if (!seen_ids_.contains(best.id)) {
      see(best.id, best.examined.thumbnail);
      unfinished_.insert(best.id);
      ++shown_;
      if (!best.drafted.appearance.empty()) appearances_.push_back(best.drafted.appearance);
      if (appearances_.size() > most_appearances) appearances_.pop_front();
      return best.id;
    }
  }
}

void Queue::retire_dullest() {
  const auto open = ranked(false);
  for (size_t i = usual_candidates[0] * 3 / 4; i < open.size() && !waiting_[0].empty(); ++i) {
    waiting_[0].push_back(open[i]->id);
    candidates_.erase(open[i]->id);
  }
}

}  // namespace lanner
