#include "cpu/runtime/grid.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "cpu/debugger/tracer.hpp"
#include "cpu/runtime/report.hpp"
#include "cpu/runtime/worker.hpp"
#include "cpu/runtime/written.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

constinit const std::atomic<bool> never = false;
constinit std::atomic<Word> launches = 0;

}  // namespace

Grid::Grid(Code& code, const Launch& launch)
    : code(code),
      launch(launch),
      clusters{launch.grid[0] / launch.cluster[0], launch.grid[1] / launch.cluster[1],
               launch.grid[2] / launch.cluster[2]},
      watch(launch.checks >= Checks::race ? std::make_unique<Watch>() : nullptr),
      parameters_(code.layout().info.parameter_bytes / sizeof(Line) + 2) {
  const translate::Layout& layout = code.layout();
  const std::size_t given = std::min(launch.parameters.size(), layout.info.parameter_bytes);
  std::copy_n(launch.parameters.data(), given, parameters_[0].bytes);
  const Word stride = translate::align_up(layout.dynamic_shared_offset + launch.dynamic_shared_bytes + 1, 4096);
  prototype = {
      .ntid = launch.block,
      .nctaid = launch.grid,
      .cluster_nctaid = launch.cluster,
      .shared_stride = static_cast<std::uint32_t>(stride),
      .shared_size = static_cast<std::uint32_t>(stride * volume(launch.cluster)),
      .dynamic_shared_size = static_cast<std::uint32_t>(launch.dynamic_shared_bytes),
      .total_shared_size = static_cast<std::uint32_t>(layout.info.shared_bytes + launch.dynamic_shared_bytes),
      .parameter_size = static_cast<std::uint32_t>(layout.info.parameter_bytes),

      .parameters = parameters_[0].bytes,
      .cancelled = launch.cancel ? launch.cancel : &never,
      .faulted = &faulted_,
      .grid_workspace = launch.cooperative ? &workspace_ : nullptr,
      .gridid = ++launches,
  };
  if (!code.traits().waits) batch_ = std::clamp<Word>(volume(clusters) / (32 * worker_count()), 1, 64);
}

std::optional<Fault> Grid::run() {
  if (launch.checks != Checks::strict) Written::note_unwatched_launch();
  run_job(*this, Tracer::current() ? 0 : std::clamp<Word>(volume(clusters), 1, worker_count()) - 1);
  flush();
  if (!fault_ && stopped()) return interruption(*this);
  return std::move(fault_);
}

void Grid::work(unsigned seat) noexcept {
  try {
    if (next_ < volume(clusters)) Worker::run(*this, seat);
  } catch (...) {
    fail();
  }
}

Range Grid::claim() {
  const Word total = volume(clusters);
  const Word first = std::min(next_.fetch_add(batch_, std::memory_order_relaxed), total);
  return {first, std::min(batch_, total - first)};
}

void Grid::fail() noexcept {
  const std::lock_guard lock(mutex_);
  if (faulted_.exchange(true)) return;
  try {
    throw;
  } catch (Fault& fault) {
    fault_ = std::move(fault);
  } catch (const std::exception& error) {
    fault_ = host_failure(code.layout().info, error);
  }
  if (Tracer* tracer = Tracer::current()) tracer->note_fault(*fault_);
}

void Grid::print(std::string_view text) {
  const std::lock_guard lock(mutex_);
  output_ += text;
  if (output_.size() > 1 << 20) flush();
}

void Grid::flush() {
  if (output_.empty()) return;
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  std::fflush(stdout);
  output_.clear();
}

}  // namespace cupola::cpu
