#pragma once

#include "lanner/train/sample_source.h"

// What a run can do within --time, by its rehearsal.

namespace lanner {

/// The parts of a run that the rehearsal has not timed.
struct Overheads {
  double spent_seconds = 0;    ///< since the user's command
  double saving_seconds = 0;   ///< for one checkpoint
  double closing_seconds = 0;  ///< for the report, if all of the validation images are judged
};

/// The option that gives this time, rounded up: "--time 45s", "--time 6m".
std::string time_option(double seconds);

/// How many validation images a timed run judges: all, unless they would take a third of its time. Throws
/// `time-too-short`, with the least time that would do, if the run cannot end within its limit.
int64_t images_to_judge(const Job& job, const SampleSource& samples, const Forecast& forecast,
                        const Overheads& overheads, bool on_cpu);

/// Has the job judge only so many, if it has more, and says so. They are the same for the same count, and hold every
/// class that so many can. The forecast follows.
void judge_only(int64_t count, Job& job, Forecast& forecast, const Observer& observer);

}  // namespace lanner
