#pragma once

#include "lanner/labelling/assistant.h"
#include "lanner/labelling/click_tool.h"
#include "lanner/labelling/final_run.h"
#include "lanner/serving/local_server.h"

namespace lanner {

/// Answers the page's requests, which contributing/labelling.md lists. Thread-safe.
class Session {
 public:
  /// All three must outlive it, and the observer must bear calls from several threads.
  Session(Project& project, const LabelOptions& options, const Observer& observer);

  Answer answer(const Request& request);
  Json state_json() const;

 private:
  Answer answer_for_picture(const Request& request, PictureId id);
  Json picture_json(PictureId id, Queue::Lock& lock);
  Json next(const Json& body);
  Json listing(const std::map<std::string, std::string>& query) const;
  Answer save(PictureId id, const Json& body);
  ImageFile image_of(PictureId id) const;
  Json outline(PictureId id, const Json& body);
  void change_class(std::optional<size_t> index, const Json& body);

  Project& project_;
  Queue queue_;
  Assistant assistant_;
  ClickTool click_tool_;
  FinalRun final_run_;
};

}  // namespace lanner
