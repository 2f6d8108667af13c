#include "lanner/api/convert.h"

#include "lanner/dataset/load.h"
#include "lanner/dataset/writers/writers.h"

namespace lanner {

CheckReport convert(const ConvertOptions& options, const Observer& observer) {
  require_outside(options.out, options.data);
  require_writable(options.to, options.out);
  const Dataset dataset = load_dataset(options.data, options.load, observer);
  write_dataset(dataset, options.to, options.out, observer);
  return {.format = dataset.format, .root = dataset.root, .classes = dataset.classes, .summary = summarise(dataset)};
}

}  // namespace lanner
