#include "lanner/dataset/checks/mirror_verdict.h"

#include <algorithm>
#include <numeric>

#include "lanner/dataset/checks/mirror_evidence.h"
#include "lanner/dataset/side_names.h"

namespace lanner {
namespace {

Pairing pairing_of(size_t points, const std::vector<std::pair<int, int>>& pairs = {}) {
  Pairing pairing(points);
  std::iota(pairing.begin(), pairing.end(), 0);
  for (const auto& [left, right] : pairs) std::swap(pairing[left], pairing[right]);
  return pairing;
}

bool undoes_itself(const Pairing& pairing, size_t points) {
  if (pairing.size() != points) return false;
  for (int i = 0; i < std::ssize(pairing); ++i) {
    if (pairing[i] < 0 || pairing[i] >= std::ssize(pairing) || pairing[pairing[i]] != i) return false;
  }
  return true;
}

bool share_a_pair(const Pairing& one, const Pairing& other) {
  for (int i = 0; i < std::ssize(one); ++i) {
    if (one[i] != i && one[i] == other[i]) return true;
  }
  return false;
}

/// Points called ear1 and ear2, or 4 and 7, may be a pair. Those called min and max are not, however they lie.
bool names_allow(const Pairing& pairing, const std::vector<std::string>& names, const Pairing& named) {
  const auto stem = [](std::string name) {
    std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
    return name.size() > 1 ? name : "";
  };
  for (size_t i = 0; i < pairing.size(); ++i) {
    if (pairing[i] != named[i] && stem(names[i]) != stem(names[pairing[i]])) return false;
  }
  return true;
}

/// The pairings that were stated and those that the postures suggest, with the evidence on each.
class MirrorTrial {
 public:
  /// `laid` are the postures, superimposed.
  MirrorTrial(std::span<const Posture> postures, std::span<const Posture> laid, const std::vector<Pairing>& stated)
      : laid_(laid),
        identity_(pairing_of(postures[0].places.size() - 1)),
        guesses_(guess_mirrors(laid)),
        candidates_(candidates_with(stated)),
        evidence_(postures, candidates_) {}

  bool is_beaten(const Pairing& pairing) const {
    return std::ranges::any_of(
        candidates_, [&](const Pairing& rival) { return evidence_.fits(rival) && evidence_.beats(rival, pairing); });
  }

  /// Where all face one way, or all have a habit on one side, nothing fits, and that speaks against no pairing.
  bool contradicts(const Pairing& pairing) const {
    const bool fits = evidence_.fits(pairing);
    const auto is_better = [&](const Pairing& rival) {
      // A slip in one pair changes little.
      const auto margin = share_a_pair(rival, pairing) ? MirrorEvidence::narrowly : MirrorEvidence::clearly;
      return evidence_.fits(rival) && (evidence_.beats(rival, pairing, margin) ||
                                       (!fits && !evidence_.beats(pairing, rival) && rival != identity_));
    };
    const bool is_confirmed = fits && std::ranges::count(guesses_.all(), pairing) > 0;
    return std::ranges::any_of(candidates_, is_better) || (!is_confirmed && evidence_.deforms(pairing));
  }

  /// The one pairing that fits and is ahead of all others that do, or none.
  Pairing winner() const {
    if (supports_identity()) return identity_;
    for (const Pairing& own : candidates_) {
      const auto is_behind = [&](const Pairing& rival) {
        return rival == own || evidence_.beats(own, rival) || (rival != identity_ && !evidence_.fits(rival));
      };
      if (own != identity_ && evidence_.fits(own) && std::ranges::all_of(candidates_, is_behind)) return own;
    }
    return {};
  }

  /// Whether pairs that fit are no accident. Three points or a row of them are often symmetric in a profile too, and
  /// noise would not suggest the same pairs in both halves of the sample.
  bool is_sure_of(const Pairing& pairing) const {
    const auto suggests = [&](std::span<const Posture> half) {
      return std::ranges::count(guess_mirrors(half).all(), pairing) > 0;
    };
    return pairing.size() > 3 && (!is_row() || pairing == guesses_.in_profile) &&
           suggests(laid_.first(laid_.size() / 2)) && suggests(laid_.subspan(laid_.size() / 2));
  }

 private:
  std::vector<Pairing> candidates_with(const std::vector<Pairing>& stated) const {
    std::vector<Pairing> all = guesses_.all();
    all.insert(all.end(), stated.begin(), stated.end());
    all.push_back(identity_);
    return all;
  }

  /// Whether all the points lie along one axis.
  bool is_row() const { return std::ranges::count(guesses_.across_axes, identity_) > 0; }

  bool supports_identity() const {
    const bool has_twins = !guesses_.in_profile.empty() && guesses_.in_profile != identity_;
    return !has_twins && evidence_.fits(identity_) && std::ranges::all_of(candidates_, [&](const Pairing& rival) {
      // An arrow that points both ways fits as well with its ends exchanged.
      return rival == identity_ || evidence_.beats(identity_, rival) ||
             (!evidence_.beats(rival, identity_) && (is_row() || !evidence_.fits(rival)));
    });
  }

  std::span<const Posture> laid_;
  Pairing identity_;
  MirrorGuesses guesses_;
  std::vector<Pairing> candidates_;
  MirrorEvidence evidence_;
};

}  // namespace

MirrorVerdict judge_mirror(const Skeleton& skeleton, std::span<const Instance* const> objects) {
  constexpr size_t least_postures = 8;
  const Pairing &file = skeleton.mirror, identity = pairing_of(skeleton.size());
  const SideNames sides = side_names(skeleton.names);
  const Pairing named = pairing_of(skeleton.size(), sides.pairs);
  const bool is_well_formed = undoes_itself(file, skeleton.size());
  std::vector<Pairing> stated;
  if (is_well_formed && file != identity) stated.push_back(file);
  if (named != identity && !sides.has_lone_side) stated.push_back(named);

  MirrorVerdict verdict{.refutes_file = !file.empty() && !is_well_formed};
  std::vector<Posture> postures = sample_postures(objects);
  if (postures.size() >= least_postures) {
    const std::vector<Posture> laid = superimpose(postures);
    const MirrorTrial trial(postures, laid, stated);
    const auto standing = std::ranges::find_if(stated, [&](const Pairing& own) { return !trial.contradicts(own); });
    const Pairing found = verdict.likeliest = trial.winner();
    if (standing != stated.end()) {
      verdict.trusted = *standing;
    } else if (!found.empty() && !sides.has_lone_side) {
      // The labels may mend what a person stated, but do not replace all of it.
      const bool mends = stated.empty() || share_a_pair(found, stated[0]);
      if (mends && (found == identity || (names_allow(found, skeleton.names, named) && trial.is_sure_of(found))))
        verdict.trusted = found;
    }
    if (is_well_formed) verdict.refutes_file = file == identity ? trial.is_beaten(file) : trial.contradicts(file);
  } else if (!stated.empty()) {
    verdict.trusted = stated[0];
  } else if ((skeleton.size() == 1 || objects.empty()) && !sides.has_lone_side) {
    verdict.trusted = skeleton.size() == 1 || file == identity ? identity : Pairing();
  }
  if (!verdict.trusted.empty()) {
    verdict.likeliest = verdict.trusted;
    verdict.refutes_file = !file.empty() && verdict.trusted != file;
    verdict.is_by_names = verdict.trusted == named && named != identity;
  }
  return verdict;
}

}  // namespace lanner
