#include <fmt/format.h>

#include "lanner/base/cache.h"
#include "lanner/base/ledger.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/labelling/page_objects.h"
#include "lanner/labelling/project.h"

// A picture's record is what counts, and its label file follows from that. A label file changes before its record
// does, so whatever a kill leaves between the two is undone by `reconcile`, and was never answered as saved.
// What a folder's ledger lists is no part of a dataset, so a label file is listed under the name of its record.

namespace lanner {
namespace {

void move_file(const fs::path& from, const fs::path& to) {
  make_folder(to.parent_path(), to);
  std::error_code error;
  if (fs::rename(from, to, error); error) fail_to_write(to, error.value());
}

Fingerprint fingerprint(const std::string& bytes) { return {std::ssize(bytes), sha256(bytes)}; }

}  // namespace

fs::path Project::label_file(const Picture& picture) const {
  return (folder_ / picture.split / picture.copy_name).replace_extension(".json");
}

bool Project::is_edited(const Picture& picture) const {
  const fs::path file = label_file(picture);
  return fs::exists(file) && std::ranges::count(ledger_entry(record_file(picture)), fingerprint(read_file(file))) == 0;
}

void Project::publish(const Picture& picture) const {
  const fs::path file = label_file(picture);
  // It may hold shapes that the page does not have.
  if (is_edited(picture))
    move_file(file, hidden_folder() / "replaced" / fmt::format("{}-{:.16}.json", picture.id, sha256(read_file(file))));
  if (std::error_code error; !picture.is_confirmed()) {
    if (fs::remove(file, error); error) fail_to_write(file, error.value());
    return;
  }
  if (const fs::path waiting = hidden_folder() / "drafts" / picture.copy_name; fs::exists(waiting))
    move_file(waiting, file_of(picture));
  const Dataset dataset{.classes = classes_};
  const Observer nobody;
  Output output(dataset, folder_, nobody);
  const std::string text = labelme_text({{.size = picture.size}, picture.objects}, picture.copy_name, output);
  const std::string before = fs::exists(file) ? read_file(file) : "";
  if (text == before) return;
  enter_in_ledger(record_file(picture), {fingerprint(text), fingerprint(before)});
  write_file(file, text);
}

void Project::reconcile(const Observer& observer) {
  std::map<fs::path, Picture*> edited;
  std::vector<PictureId> gone;
  for (auto& [id, picture] : pictures_) {
    const fs::path file = label_file(picture);
    if (!fs::exists(file_of(picture))) {
      gone.push_back(id);
    } else if (is_edited(picture)) {
      edited[fs::canonical(file)] = &picture;
    } else if (picture.is_confirmed() && !fs::exists(file)) {
      picture.status = Picture::Status::draft;
      write_record(picture);
    } else {
      publish(picture);
    }
  }
  for (const PictureId id : gone) pictures_.erase(id);
  if (!edited.empty()) take_edits(edited, observer);
}

void Project::take_edits(const std::map<fs::path, Picture*>& edited, const Observer& observer) {
  const Inspection inspection = inspect_dataset(folder_, {.format = "labelme", .keeps_leaks = true}, observer);
  if (inspection.refused()) throw Error(Failure::refused, report_warnings(inspection, {}));
  const std::vector<int> indices = join_classes(inspection.dataset.classes);
  for (const Split& split : inspection.dataset.splits) {
    for (const LabelledImage& image : split.images) {
      const auto found = edited.find(fs::weakly_canonical(fs::path(image.file.path).replace_extension(".json")));
      if (found == edited.end()) continue;
      Picture& picture = *found->second;
      std::vector<Instance> objects = adopted(image.objects, indices, picture.size);
      if (picture.is_confirmed() && objects_json(objects) == objects_json(picture.objects)) continue;
      picture.objects = std::move(objects);
      picture.status = Picture::Status::confirmed;
      ++picture.revision;
      write_record(picture);
    }
  }
}

}  // namespace lanner
