#pragma once

#include <deque>
#include <map>

#include "lanner/base/stopwatch.h"
#include "lanner/labelling/near_copies.h"
#include "lanner/labelling/project.h"

namespace lanner {

/// What the quick model makes of an untouched picture.
struct Drafted {
  std::vector<Instance> objects;
  double doubt = 0;
  cv::Mat appearance;  ///< a row of floats: the mean of the backbone's features
  int64_t round = 0;   ///< of the model that made them, from 1
};

/// An untouched picture that is ready to be shown.
struct Candidate {
  PictureId id = 0;
  int64_t arrival = 0;  ///< later ones have greater numbers
  Examined examined;
  Drafted drafted;
  bool is_wanted = false;  ///< someone is waiting for its drafts
  SeenPictures::Match nearest;
  size_t compared = 0;  ///< with so many seen pictures
};

/// Which picture comes next. It chooses among a few dozen candidates, which it draws from the rest at random, so its
/// work does not grow with their number. Callers hold the project's mutex by a Lock, which a call may release for a
/// time.
class Queue {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Queue(const Project& project, uint64_t seed, const Observer& observer);

  /// Unfinished pictures come first, then an audit's suspects, then untouched ones, and last those that were put off.
  /// Every fifth untouched one is the next for validation. It is never a near copy of one that was shown.
  std::optional<PictureId> next(const std::string& tab, Lock& lock);
  void put_off(PictureId id);
  /// After each save.
  void note_saved(PictureId id);

  /// Makes it one if it is not. Throws for a picture that cannot be read.
  std::shared_ptr<Candidate> candidate(PictureId id, Lock& lock);
  const std::map<PictureId, std::shared_ptr<Candidate>>& candidates() const { return candidates_; }
  /// Adds one if there are fewer than `share` of the usual number. False if it had nothing to do.
  bool top_up(double share, Lock& lock);
  /// Makes room for new candidates, in place of those that would teach least.
  void retire_dullest();

 private:
  struct Hold {
    PictureId id;
    Stopwatch since;
  };

  const Picture& picture(PictureId id) const { return project_.pictures().at(id); }
  bool is_held(PictureId id) const;
  std::optional<PictureId> unfinished(bool takes_put_off) const;
  std::optional<PictureId> untouched(bool for_validation, Lock& lock);
  bool admit(bool for_validation, Lock& lock);
  /// Those of a split that nobody has been shown, the most worthwhile first.
  std::vector<std::shared_ptr<Candidate>> ranked(bool for_validation);
  std::vector<double> novelties(std::span<const std::shared_ptr<Candidate>> candidates) const;
  void compare_with_seen(Candidate& candidate) const;
  bool is_copy(const Candidate& candidate, Lock& lock) const;
  void see(PictureId id, const Thumbnail& thumbnail);

  const Project& project_;
  const Observer& observer_;
  std::array<std::deque<PictureId>, 2> waiting_;  ///< for training, and for validation
  std::map<PictureId, std::shared_ptr<Candidate>> candidates_;
  std::map<std::string, Hold> holds_;  ///< by tab
  std::vector<PictureId> put_off_;
  std::set<PictureId> unfinished_;  ///< drafts and suspects, and untouched pictures that were shown
  SeenPictures seen_;
  std::set<PictureId> seen_ids_;
  std::deque<cv::Mat> appearances_;  ///< of the latest that were shown
  int64_t shown_ = 0;
  int64_t arrivals_ = 0;
};

}  // namespace lanner
