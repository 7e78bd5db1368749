// Stops a launch at its breakpoints, and steps one of its threads while the others wait.
#pragma once

#include <unordered_set>

#include "cpu/debugger/tracer.hpp"

namespace cupola::cpu {

class Stepper final : public Tracer {
 public:
  using Ask = std::function<debugging::Order(const debugging::Stop&)>;

  Stepper(CUfunction handle, const Launch& traced, debugging::Order first, Ask ask)
      : Tracer(handle, traced), order_(std::move(first)), ask_(std::move(ask)) {}

  const debugging::Order& order() const { return order_; }
  bool has_stopped() const { return !stopped_blocks_.empty(); }

 private:
  void admit(Traced& traced) override;
  void reach(Traced& traced, Cause reached) override;
  void stop_at(Traced& traced, Cause reached);
  void hold(Traced& traced);
  bool must_wait(const Traced& traced, unsigned idle_turns) const;
  bool stops_at(const Traced& traced, Cause reached) const;

  debugging::Order order_;
  const Ask ask_;
  Word focus_events_ = 0;
  Word progress_time_ = 0;  ///< When the launch last came closer to the next stop of the focus.
  std::unordered_set<Word> stopped_blocks_;
};

}  // namespace cupola::cpu
