#pragma once

#include <functional>
#include <string>

#include "lanner/base/json.h"
#include "lanner/base/observer.h"

namespace lanner::cli {

/// Takes the kind of a piece of news, and its fields.
using Tell = std::function<void(const char*, const Json&)>;

/// An observer that gives all it hears as the Python package takes it. A diagnostic comes as its text.
Observer telling(const Tell& tell);

/// The Python program that started this one, and listens at the socket that LANNER_CALLER names. Each piece of news is
/// a line of JSON, which it answers with a byte once its callback has returned.
class Caller {
 public:
  Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  explicit operator bool() const { return !path_.empty(); }
  void tell(const char* kind, const Json& news);
  /// It has said so, or has gone.
  bool wants_stop() const { return wants_stop_; }

 private:
  std::string path_;
  int socket_ = -1;
  int process_ = 0;  ///< that opened the socket; a forked one opens its own
  bool wants_stop_ = false;
};

}  // namespace lanner::cli
