#include "lanner/recipe/judged_outlines.h"

#include "lanner/dataset/made_masks.h"
#include "lanner/outlining/outlining.h"

namespace lanner {

void outline_judged_boxes(JudgedData& data, const Resources& resources, const Observer& observer) {
  if ((!data.is_the_runs && data.dataset.task != Task::masks) || !needs_outlines(data.dataset)) return;
  fit_to_task(data, Task::masks);
  Outlining outlining({&data.split}, data.dataset.pixel_range);
  outlining.finish(resources, observer);
  if (const auto note = made_masks_note(outlining.objects())) observer.diagnostic(*note);
}

}  // namespace lanner
