#pragma once

#include <span>
#include <unordered_map>

#include "lanner/base/observer.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/load_options.h"
#include "lanner/imaging/decode.h"

namespace lanner {

/// The dataset's classes, and what each of the files' entries means.
struct ClassTable {
  static constexpr int left_out = -1;  ///< by --class-map
  static constexpr int unknown = -2;   ///< an id that no table declares
  static constexpr int ignore = -3;    ///< a region to ignore

  std::vector<Class> classes;
  std::vector<int> index_of_entry;  ///< into `classes`, or one of the values above
};

/// Joins the files' class tables by name, applies the class map, and refuses ids that no table declares.
ClassTable resolve_classes(const Labels& labels, const LoadOptions& options, Findings& findings);

/// Gives each class that has keypoints its skeleton, joined by the points' names, and puts every label's points in that
/// order. `data` is named for files that have no table of classes.
void resolve_skeletons(Labels& labels, const fs::path& data, ClassTable& table, Findings& findings);

/// Whether a label that should be in 0..1 is too far out for an overhang at the border.
bool is_out_of_range(const Label& label);

/// Refuses coordinates that are wrong all through the dataset: in the wrong unit, or boxes in the wrong form.
/// False if it refused, when faults in single objects are not worth reporting.
bool check_coordinates(const Labels& labels, const LoadOptions& options, Findings& findings);

struct DecodedImage {
  ImageFile file;  ///< the caller gives the path
  PixelFacts facts;
  uint64_t content_hash = 0;
  std::optional<Diagnostic> fault;
};

/// Decodes every image in parallel, within the options' memory, or with `headers_only` just reads their sizes.
void decode_all(std::span<DecodedImage> images, const fs::path& dataset, bool headers_only, const LoadOptions& options,
                const Observer& observer);

/// By the images' `content_hash`.
using Thumbnails = std::unordered_map<uint64_t, Thumbnail>;

/// Decodes every record's image, and decides its size and orientation or marks the record unusable.
/// Returns the range of the images that are deeper than 8 bits.
PixelRange check_images(Labels& labels, const fs::path& root, const LoadOptions& options, const Observer& observer,
                        Thumbnails& thumbnails, Findings& findings);

/// Turns the labels of usable records into objects, mending or dropping the faulty ones, and fills the inspection's
/// splits and flagged images. It consumes the labels.
void build_splits(Labels& labels, const ClassTable& table, const LoadOptions& options, Inspection& inspection,
                  Findings& findings);

/// Where one DATA has no training split, its records that are in none become that. If it has no split at all, they
/// become `named` instead, unless that is empty.
void name_unsplit_records(Labels& labels, std::string_view named);

/// Leaves only the records that training may use, each once and each in a split.
void keep_usable_records(Labels& labels, const LoadOptions& options, Findings& findings);

/// Reports images whose bytes occur twice, within a split or across two.
void report_duplicate_images(const Dataset& dataset, Findings& findings);

/// An image of the first split whose picture is also in a later one.
struct Leak {
  const LabelledImage* trained;
  const LabelledImage* judged;
  size_t split;  ///< of `judged`
};

/// Gives near-duplicates one `scene`, and reports those that lie in two splits. The time is linear in the images.
std::vector<Leak> find_near_duplicates(Dataset& dataset, const Thumbnails& thumbnails, Findings& findings);

/// Takes out of train the images that val or test has too, as the same bytes or among `near_copies`. A val split that
/// would leave little to train on is no split: it joins train, so that one is made. Such a test split is passed over.
void leave_out_leaks(Dataset& dataset, std::vector<Leak> near_copies, Findings& findings);

/// Reports classes that one of several DATA neither declares nor uses.
void report_unshared_classes(const Labels& labels, const ClassTable& table, const std::vector<fs::path>& all_data,
                             Findings& findings);

/// Warns of names such as bolt-1 and bolt-2 that number the objects of each image. `rules` are those already given.
void warn_of_numbered_classes(const Labels& labels, const ClassTable& table, std::vector<ClassRule> rules,
                              Findings& findings);

/// Refuses a class whose every label is a crowd, which some exporters do to every mask.
void refuse_crowd_classes(const Labels& labels, const ClassTable& table, Findings& findings);

/// Refuses a dataset that lost too much to repairs or has no objects, given how many images and objects its files list.
void refuse_heavy_losses(const Dataset& dataset, int64_t images, int64_t objects, double max_discard,
                         Findings& findings);

/// Reports classes that training cannot learn, and objects that lack the mask that others have.
void report_class_balance(const Dataset& dataset, Findings& findings);

}  // namespace lanner
