#include "lanner/geometry/assignment.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace lanner {
namespace {

/// With no more rows than columns. Each row in turn joins by the cheapest chain of exchanges that ends at a free
/// column. Columns have prices, under which every row so far holds its cheapest column, so that Dijkstra's search finds
/// that chain.
class WideAssignment {
 public:
  WideAssignment(const std::vector<double>& costs, int64_t rows, int64_t columns)
      : costs_(costs), columns_(columns), column_of_(rows, -1), row_of_(columns, -1), prices_(columns) {
    for (int64_t row = 0; row < rows; ++row) join(row);
  }

  const std::vector<int64_t>& column_of() const { return column_of_; }
  const std::vector<int64_t>& row_of() const { return row_of_; }

 private:
  double priced(int64_t row, int64_t column) const { return costs_[row * columns_ + column] + prices_[column]; }

  void join(int64_t newcomer) {
    std::vector<double> distances(columns_, std::numeric_limits<double>::infinity());
    std::vector<int64_t> takers(columns_);
    std::vector<char> settled(columns_);
    int64_t column = -1;
    double start = 0;
    for (int64_t row = newcomer; row >= 0; row = row_of_[column]) {
      if (column >= 0) start = distances[column] - priced(row, column);
      column = -1;
      for (int64_t other = 0; other < columns_; ++other) {
        if (settled[other] != 0) continue;
        if (const double distance = start + priced(row, other); distance < distances[other]) {
          distances[other] = distance;
          takers[other] = row;
        }
        if (column < 0 || distances[other] < distances[column]) column = other;
      }
      settled.at(column) = 1;
    }
    for (int64_t other = 0; other < columns_; ++other) {
      if (settled[other] != 0) prices_[other] += distances[column] - distances[other];
    }
    while (column >= 0) {
      row_of_[column] = takers[column];
      column = std::exchange(column_of_[takers[column]], column);
    }
  }

  const std::vector<double>& costs_;
  int64_t columns_;
  std::vector<int64_t> column_of_;
  std::vector<int64_t> row_of_;
  std::vector<double> prices_;
};

}  // namespace

std::vector<int64_t> cheapest_assignment(std::span<const float> costs, int64_t rows, int64_t columns) {
  double largest = 1;
  for (const float cost : costs) largest = std::isfinite(cost) ? std::max<double>(largest, std::abs(cost)) : largest;
  const double prohibitive = 2 * largest * static_cast<double>(std::min(rows, columns) + 1);
  const bool turned = rows > columns;
  std::vector<double> wide(costs.size());
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const float cost = costs[row * columns + column];
      wide[turned ? column * rows + row : row * columns + column] = std::isfinite(cost) ? cost : prohibitive;
    }
  }
  const WideAssignment assignment(wide, std::min(rows, columns), std::max(rows, columns));
  return turned ? assignment.row_of() : assignment.column_of();
}

}  // namespace lanner
