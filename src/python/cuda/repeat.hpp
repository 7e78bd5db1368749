// Programs mostly launch a kernel again and again with the same arguments. Comparing those with the last launch's is
// much quicker than finding the overload, the version and the tuning anew. Needs the GIL.
#pragma once

#include "python/cuda/binding.hpp"
#include "python/cuda/overload.hpp"

namespace cupola::python {

struct Launcher;

/// A launch that needs nothing but the driver's call, unless its stream is being captured.
struct PlainLaunch {
  const Launcher& launcher;
  const ContextState& state;
  std::span<PyObject* const> values;
  const Arguments& arguments;
  const Parameters& parameters;
  Overload& overload;
  const Loaded& loaded;
  const LaunchShape& shape;  ///< As the driver was given it.
  runtime::Grounds grounds;
};

/// The record of one kernel.
class Repeat {
 public:
  bool has_record() const { return record_ != nullptr; }
  /// Starts the launch if it equals the recorded one, and otherwise drops the record.
  bool start(const Launcher& launcher, std::span<PyObject* const> values);
  /// Whether to record the present launch. That is seldom for a kernel whose launches keep changing.
  bool is_due() { return --wait_ == 0; }
  void record(const PlainLaunch& launch);

  void forget();
  int traverse(visitproc visit, void* arg) const;

 private:
  struct Record;
  /// A launch holds its record while it has dropped the GIL, which guards the count.
  struct Release {
    void operator()(Record* record) const noexcept;
  };

  std::unique_ptr<Record, Release> record_;
  unsigned patience_ = 1;
  unsigned wait_ = 1;
};

}  // namespace cupola::python
