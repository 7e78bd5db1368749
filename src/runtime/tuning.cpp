#include "runtime/tuning.hpp"

#include <cmath>
#include <cupola/device.hpp>
#include <cupola/program.hpp>
#include <cupola/work.hpp>
#include <mutex>
#include <utility>

#include "runtime/background.hpp"
#include "runtime/waiters.hpp"

namespace cupola::runtime {
namespace {

using compiler::Mapping;

// In seconds on the device.
constexpr double shortest_tuned = 12e-6;  ///< Below this a launch is mostly overhead, and events cannot tell much.
constexpr double earning = 2e-3;          ///< For all launches together.
constexpr double clearly_long = 0.1;      ///< About what compiling a version takes.

/// It takes a few to tell the arguments that stay from those that change.
constexpr std::uint64_t least_launches = 3;
/// With fewer threads, nothing is gained by remapping that would pay for a survey in the first call.
constexpr std::uint64_t least_threads_to_hurry = 1 << 16;
/// Every resident thread has its own, so a version that needs much more would take the program's memory.
constexpr int most_added_local_bytes = 1024;

double volume_of(const compiler::Dims& grid) { return 1.0 * grid[0] * grid[1] * grid[2]; }

bool can_stand_in(const Loaded& tuned, const Occasion& occasion, bool is_cooperative) {
  const auto local_bytes = [](const Loaded& of) { return of.kernel.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES); };
  if (local_bytes(tuned) > local_bytes(occasion.plain) + most_added_local_bytes) return false;
  if (tuned.version->remaps()) return true;
  const auto resident = [&](const Loaded& of) {
    const auto threads = static_cast<int>(volume(occasion.shape.block));
    return of.kernel.max_active_blocks_per_multiprocessor(threads, occasion.shape.shared_memory);
  };
  const jit::Purpose& purpose = tuned.version->purpose;
  if (!is_cooperative) return resident(tuned) > 0;
  const bool grid_fits = 1.0 * resident(tuned) * purpose.sample.multiprocessors >= volume_of(purpose.facts.grid);
  return resident(tuned) >= resident(occasion.plain) || (purpose.facts.knows_grid() && grid_fits);
}

}  // namespace

/// What the jobs in the background fill. They stop when nothing else holds it.
struct Tuning::Search {
  std::mutex mutex;
  std::vector<std::shared_ptr<const jit::Version>> arrived;
  unsigned jobs = 0;

  bool has_arrivals() {
    const std::lock_guard lock(mutex);
    return !arrived.empty();
  }

  std::vector<std::shared_ptr<const jit::Version>> take_arrivals() {
    const std::lock_guard lock(mutex);
    return std::exchange(arrived, {});
  }

  bool is_over() {
    const std::lock_guard lock(mutex);
    return jobs == 0 && arrived.empty();
  }

  static void add_job(const std::shared_ptr<Search>& search, std::function<void(const std::shared_ptr<Search>&)> job) {
    const auto count = [](Search& own, int change) {
      const std::lock_guard lock(own.mutex);
      own.jobs += change;
    };
    count(*search, 1);
    const std::shared_ptr<void> counted(nullptr, [count, weak = std::weak_ptr(search)](void*) {
      if (const auto own = weak.lock()) count(*own, -1);
    });
    run_in_background([counted, weak = std::weak_ptr(search), job = std::move(job)] {
      if (const auto own = weak.lock()) job(own);
    });
  }
};

Tuning::Tuning(std::shared_ptr<const jit::Recipe> recipe, const Load& load, std::uint64_t launches,
               compiler::Facts facts, const Occasion& occasion)
    : recipe_(std::move(recipe)),
      load_(load),
      context_(occasion.plain.context),
      launches_(launches),
      written_(occasion.plain.version->written),
      device_(Device().name()) {
  purpose_.sample = jit::sample_of(recipe_->lowered(), occasion.launch);
  purpose_.sample.multiprocessors = Device().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  set_facts(std::move(facts));
}

void Tuning::set_facts(compiler::Facts facts) {
  // A guard cannot tell which arrays overlap, and a tuned version may write fewer than the plain one.
  if ((facts.overlapping & written_) != 0) facts.overlapping = compiler::Facts().overlapping;
  guard_ = jit::Guard(recipe_->lowered(), facts, written_, jit::overlap_of(facts, written_));
  purpose_.facts = std::move(facts);
}

std::optional<std::pair<double, double>> Tuning::seconds() const {
  if (runners_.empty() || runners_.front() || !std::isfinite(race_.best_time(0))) return std::nullopt;
  return std::pair(race_.best_time(0), race_.best_time(race_.leader()));
}

void Tuning::widen(const jit::LaunchView& launch) {
  set_facts(jit::common_facts(purpose_.facts, jit::observe_exactly(recipe_->lowered(), launch)));
}

void Tuning::give_up() {
  phase_ = Phase::settled;
  search_.reset();
  timings_.clear();
}

const Loaded* Tuning::make_now(const Mapping& mapping, const Occasion& occasion) {
  std::shared_ptr<const jit::Version> version;
  {
    const BlockingScope blocking;
    version = recipe_->make({purpose_.facts, mapping, purpose_.sample});
  }
  return &load_(std::move(version), occasion.shape);
}

bool Tuning::recall(const Occasion& occasion) {
  std::optional<jit::Purpose> best = recipe_->recall(device_, launches_);
  if (!best) return false;
  const compiler::Facts own = purpose_.facts;
  set_facts(best->facts);
  if (!admits(occasion.launch)) {
    set_facts(jit::common_facts(best->facts, own));  // The next process may have yet other sizes.
    return false;
  }
  purpose_.sample = std::move(best->sample);
  if (best->mapping) leader_ = make_now(*best->mapping, occasion);
  phase_ = Phase::settled;
  return true;
}

void Tuning::impose(std::optional<Mapping> mapping, const Occasion& occasion) {
  if (!mapping && occasion.plain.version->may_remap) {
    const Mapping likeliest = recipe_->survey(recipe_->lowered(), purpose_).candidates.front();
    if (likeliest.remaps) mapping = likeliest;
  }
  if (mapping) leader_ = make_now(*mapping, occasion);
  phase_ = Phase::settled;
}

void Tuning::hurry(const Occasion& occasion) {
  const jit::Version& plain = *occasion.plain.version;
  if (!plain.may_remap || !plain.may_run_long) return;
  if (volume(occasion.shape.grid) * volume(occasion.shape.block) < least_threads_to_hurry) return;
  compiler::Survey survey = recipe_->survey(recipe_->lowered(), purpose_);
  if (survey.seconds_to_gain < clearly_long) return;
  compiler::Facts facts = purpose_.facts;
  jit::forget_integers(recipe_->lowered(), facts);
  set_facts(std::move(facts));
  survey = recipe_->survey(recipe_->lowered(), purpose_);
  if (!survey.candidates.front().remaps) return;
  enter(leader_ = make_now(survey.candidates.front(), occasion));
  seconds_to_gain_ = survey.seconds_to_gain;
  survey.candidates.erase(survey.candidates.begin());
  start_search(occasion, std::move(survey));
}

void Tuning::enter(const Loaded* runner) {
  runners_.push_back(runner);
  race_.enter();
}

void Tuning::start_search(const Occasion& occasion, std::optional<compiler::Survey> survey) {
  phase_ = Phase::racing;
  search_ = std::make_shared<Search>();
  purpose_.sample.parameters = jit::sample_of(recipe_->lowered(), occasion.launch).parameters;
  purpose_.sample.grid = occasion.launch.grid;
  // The driver's own linker works in a context.
  const Context context = Linker::which_backend() == CompilerBackend::driver ? Context::require_current() : Context();
  Search::add_job(
      search_, [recipe = recipe_, purpose = purpose_, survey = std::move(survey), context](const auto& search) {
        for (const Mapping& mapping : (survey ? *survey : recipe->survey(recipe->lowered(), purpose)).candidates) {
          Search::add_job(search, [=](const auto& own) {
            const ContextScope scope(context);
            auto version = recipe->make({purpose.facts, mapping, purpose.sample});
            const std::lock_guard lock(own->mutex);
            own->arrived.push_back(std::move(version));
          });
        }
      });
}

void Tuning::read_stopwatches() {
  while (!timings_.empty()) {
    const bool was_dropped = timings_.front().stopwatch.use_count() == 1 && !timings_.front().stopwatch->has_stopped();
    std::optional<double> seconds = timings_.front().stopwatch->seconds();
    if (!seconds && !was_dropped) return;
    if (seconds) *seconds = (latest_seconds_ = *seconds) * timings_.front().scale;
    if (const auto runner = timings_.front().runner) race_.finish(*runner, seconds);
    timings_.pop_front();
  }
}

Choice Tuning::time(const Loaded* version, std::optional<unsigned> runner, const Occasion& occasion) {
  auto stopwatch = std::make_shared<Stopwatch>();
  timings_.push_back({stopwatch, runner, volume_of(purpose_.sample.grid) / volume_of(occasion.launch.grid)});
  return {version, std::move(stopwatch)};
}

Choice Tuning::advance(const Occasion& occasion) {
  if (phase_ == Phase::watching) ++count_;
  if (phase_ == Phase::settled || is_capturing(occasion.stream)) return {leader_};
  read_stopwatches();
  return phase_ == Phase::watching ? watch(occasion) : race(occasion);
}

Choice Tuning::watch(const Occasion& occasion) {
  const double spent = latest_seconds_ * static_cast<double>(count_);
  if (latest_seconds_ >= shortest_tuned && spent >= earning && count_ >= least_launches) {
    enter(nullptr);
    start_search(occasion, std::nullopt);
    return {};
  }
  if (count_ < next_timed_ || !timings_.empty()) return {};
  next_timed_ = count_ < least_launches ? count_ + 1 : 2 * count_;
  return time(nullptr, std::nullopt, occasion);
}

Choice Tuning::race(const Occasion& occasion) {
  if (search_->has_arrivals() && !has_waiter(context_)) {
    for (auto& version : search_->take_arrivals()) {
      const Loaded& loaded = load_(std::move(version), occasion.shape);
      if (can_stand_in(loaded, occasion, recipe_->lowered().cooperative)) enter(&loaded);
    }
  }
  if (seconds_to_gain_ != 0 && std::isfinite(race_.best_time(0))) {
    if (race_.best_time(0) > std::exchange(seconds_to_gain_, 0) / 2) enter(nullptr);
  }
  leader_ = runners_[race_.leader()];
  if (const auto runner = race_.next()) return time(runners_[*runner], runner, occasion);
  if (race_.is_decided() && search_->is_over()) {
    give_up();
    const jit::Purpose best = leader_ ? leader_->version->purpose : purpose_;
    const BlockingScope blocking;
    recipe_->remember(device_, launches_, best);
  }
  return {leader_};
}

}  // namespace cupola::runtime
