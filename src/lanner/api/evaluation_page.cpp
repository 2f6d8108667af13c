#include "lanner/api/evaluation_page.h"

#include "lanner/base/units.h"
#include "lanner/report/dataset_part.h"
#include "lanner/report/evaluation_part.h"

namespace lanner {

void write_evaluation_page(const fs::path& file, const std::string& title, const ResultsReport& results,
                           const report::Background& background, const std::vector<report::Picture>& worst,
                           const Diagnostics& warnings) {
  report::Page page(title);
  report::Figures figures = report::headline_figures(results.evaluation);
  figures.emplace_back("images", format_count(results.images));
  page.figures(figures);
  report::add_evaluation(page, results.evaluation, results.class_names, worst);
  report::add_findings(page, warnings);
  report::add_limits(page, results.evaluation, background);
  page.write(file);
}

}  // namespace lanner
