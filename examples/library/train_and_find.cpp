// usage: train_and_find DATA RUN STEPS IMAGE
// Trains a small detector from scratch, then prints what it finds in an image.

#include <iostream>

#include "lanner/api/find.h"
#include "lanner/api/open_model.h"
#include "lanner/api/train.h"

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: train_and_find DATA RUN STEPS IMAGE");
  lanner::Observer observer;
  observer.log = [](std::string_view line) { std::cerr << line << '\n'; };

  const lanner::TrainOptions options{
      .data = argv[1], .out = argv[2], .recipe = {.weights = "none", .length = lanner::Span{std::stod(argv[3])}}};
  lanner::TrainReport report;
  lanner::train(options, observer, report);
  std::cout << report.status << " after " << report.steps << " steps\n";

  const auto model = lanner::open_predictor(lanner::weights_file_of(options.out), {}, {}, observer);
  const lanner::ImageFile image = lanner::inspect_image(argv[4]);
  const auto results = lanner::detect_objects(*model, {&image, 1}, {});
  for (const lanner::Instance& one : results[0].objects)
    std::cout << model->description().classes[one.class_index].name << ' ' << one.score << " at " << one.box.x1 << ' '
              << one.box.y1 << '\n';
} catch (const lanner::Error& error) {
  for (const lanner::Diagnostic& one : error.diagnostics()) std::cerr << one.code << ": " << one.message << '\n';
  return static_cast<int>(error.failure());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
