#include "python/cuda/repeat.hpp"

#include "python/common/interpreter_lock.hpp"
#include "python/cuda/dispatcher.hpp"
#include "python/cuda/numbers.hpp"
#include "python/cuda/reading.hpp"
#include "python/support/stream_order.hpp"

namespace cupola::python {
namespace {

/// So many repeats pay for making a record.
constexpr unsigned paying_repeats = 8;
constexpr unsigned most_patience = 1024;

/// What one argument was. It holds no reference to it.
struct Expected {
  nb::object type;
  Sort sort;
  std::uint32_t size = 0;  ///< Of a number; or where an own array lies in its object.
  std::uint64_t bits[2] = {};
  ArgumentKey key;                       ///< Of a library's array,
  const std::uint64_t* words = nullptr;  ///< whose address, extents and strides are here.
};

const DeviceArray& own_array(const PyObject* value, std::uint32_t offset) {
  return *reinterpret_cast<const DeviceArray*>(reinterpret_cast<const char*>(value) + offset);
}

/// Compares the arguments of one launch.
class Comparison {
 public:
  Comparison(CUstream stream, const ContextState& state) : stream_(stream ? stream : CU_STREAM_LEGACY), state_(state) {}

  [[gnu::always_inline]] bool meets(PyObject* value, const Expected& expected) {
    if (!nb::handle(value).type().is(expected.type)) return false;
    if (expected.sort != Sort::own) return meets_other(value, expected);
    const DeviceArray& array = own_array(value, expected.size);
    if (array.serial != expected.bits[0]) return false;
    if (array.memory.heap != state_.heap.get()) [[unlikely]]
      return is_in_step(array);
    array.memory.backing->latest_stream = stream_;
    return true;
  }

 private:
  [[gnu::hot]] bool meets_other(PyObject* value, const Expected& expected) {
    if (expected.sort == Sort::other) return meets_array(value, expected);
    if (expected.sort == Sort::integer) {
      int overflow = 0;
      return static_cast<std::uint64_t>(read_integer(value, overflow)) == expected.bits[0] && overflow == 0;
    }
    if (expected.sort == Sort::boolean) return (value == Py_True) == expected.bits[0];
    const void* const stored = stored_number(value);
    return expected.size == 8   ? std::memcmp(stored, expected.bits, 8) == 0
           : expected.size == 4 ? std::memcmp(stored, expected.bits, 4) == 0
                                : std::memcmp(stored, expected.bits, expected.size) == 0;
  }

  [[gnu::always_inline]] bool meets_array(PyObject* value, const Expected& expected) {
    ArrayView view;
    if (!view_in_place(value, view) || !view.is_plain_on(state_.device) || view.device.device_type != kDLCUDA ||
        view.item != &expected.key.item() || view.rank != expected.key.rank() || view.data != expected.words[0] ||
        view.readonly != expected.key.readonly()) {
      return false;
    }
    const auto* const numbers = reinterpret_cast<const std::int64_t*>(expected.words + 1);
#pragma GCC unroll 1
    for (unsigned i = 0; i < view.rank; ++i) {
      if (view.axis[i].extent != numbers[i] || view.axis[i].stride != numbers[view.rank + i]) return false;
    }
    return works_here(*view.stream_source);
  }

  [[gnu::noinline]] bool is_in_step(const DeviceArray& array) {
    ArrayBacking& backing = *array.memory.backing;
    if (!backing.follows_library_alone(stream_) || array.memory.device != state_.device) return false;
    backing.latest_stream = stream_;
    return works_here(*backing.library);
  }

  bool works_here(const StreamSource& library) {
    return std::exchange(asked_, &library) == &library ||
           same_stream(library.current({kDLCUDA, state_.device}), stream_);
  }

  CUstream stream_;
  const ContextState& state_;
  const StreamSource* asked_ = nullptr;
};

/// Empty for a sort of argument that is not compared. `words` are those that were read from it.
std::optional<Expected> expectation(PyObject* value, ArgumentKey key, const std::uint64_t* words) {
  const Reading reading = reading_of(value);
  Expected expected{.type = nb::borrow(nb::handle(value).type()), .sort = reading.sort, .key = key, .words = words};
  switch (reading.sort) {
    case Sort::own:
      expected.size = reading.offset;
      expected.bits[0] = own_array(value, reading.offset).serial;
      return expected;
    case Sort::integer: {
      int overflow = 0;
      expected.bits[0] = read_integer(value, overflow);
      return overflow == 0 ? std::optional(expected) : std::nullopt;
    }
    case Sort::boolean:
      expected.bits[0] = value == Py_True;
      return expected;
    case Sort::numpy_scalar:
    case Sort::real:
    case Sort::complex:
      expected.size = reading.item->size;
      std::memcpy(expected.bits, stored_number(value), expected.size);
      return expected;
    case Sort::none:
    case Sort::other:
      return expected;
    default:
      return std::nullopt;
  }
}

}  // namespace

struct Repeat::Record {
  unsigned holders = 1;
  unsigned repeats = 0;
  LaunchShape written;
  std::optional<std::uint64_t> tasks;
  runtime::ContextId context;
  runtime::Grounds grounds;
  Overload& overload;
  const Loaded& loaded;
  LaunchShape shape;
  std::vector<Expected> arguments;
  std::vector<void*> parameters;
  std::vector<std::uint64_t> words;
  nb::object overload_object;
};

void Repeat::Release::operator()(Record* record) const noexcept {
  if (--record->holders == 0) [[unlikely]]
    delete record;
}

[[gnu::hot]] bool Repeat::start(const Launcher& launcher, std::span<PyObject* const> values) {
  ++record_->holders;
  const std::unique_ptr<Record, Release> record(record_.get());
  const StreamRef stream = launcher.stream ? resolve_stream(launcher.stream) : implicit_stream();
  const StreamScope scope(stream);
  bool is_equal = values.size() == record->arguments.size() && scope.state().id == record->context &&
                  launcher.shape == record->written && launcher.tasks == record->tasks;
  Comparison comparison(stream.handle, scope.state());
#pragma GCC unroll 1
  for (std::size_t i = 0; is_equal && i < values.size(); ++i)
    is_equal = comparison.meets(values[i], record->arguments[i]);
  if (!is_equal || !record->overload.tuner().repeats(record->grounds)) [[unlikely]] {
    patience_ = record->repeats < paying_repeats ? std::min(2 * patience_, most_patience) : 1;
    forget();
    return false;
  }
  record->repeats += record->repeats < paying_repeats;
  const InterpreterReleased released;
  const Work work(stream.handle);
  if (work.is_captured()) return false;
  record->overload.start(record->loaded, record->shape, stream.handle, record->parameters.data(), false);
  return true;
}

[[gnu::noinline]] void Repeat::record(const PlainLaunch& launch) {
  wait_ = most_patience;
  const auto& [keys, words] = std::tie(launch.arguments.keys, launch.arguments.words);
  if (keys.size() != launch.values.size()) return;
  std::unique_ptr<Record, Release> made(new Record{.written = launch.launcher.shape,
                                                   .tasks = launch.launcher.tasks,
                                                   .context = launch.state.id,
                                                   .grounds = launch.grounds,
                                                   .overload = launch.overload,
                                                   .loaded = launch.loaded,
                                                   .shape = launch.shape,
                                                   .words = {words.begin(), words.end()},
                                                   .overload_object = nb::find(launch.overload)});
  // The parameters that lie elsewhere are numbers of blocks, and last a tile kernel's tensor maps.
  constexpr std::size_t map_words = sizeof(CUtensorMap) / sizeof(std::uint64_t);
  const std::span<void* const> all(launch.parameters);
  const std::size_t maps = launch.loaded.tensor_maps.size();
  made->words.reserve(words.size() + all.size() + maps * map_words);
  for (const void* parameter : all.first(all.size() - maps)) {
    const auto offset = reinterpret_cast<std::uintptr_t>(parameter) - reinterpret_cast<std::uintptr_t>(words.begin());
    made->parameters.push_back(offset <= words.size() * sizeof(std::uint64_t)
                                   ? static_cast<void*>(reinterpret_cast<char*>(made->words.data()) + offset)
                                   : &made->words.emplace_back(*static_cast<const unsigned*>(parameter)));
  }
  for (const void* map : all.last(maps)) {
    const auto* const first = static_cast<const std::uint64_t*>(map);
    made->parameters.push_back(&*made->words.insert(made->words.end(), first, first + map_words));
  }
  const std::uint64_t* read = made->words.data();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    auto expected = expectation(launch.values[i], keys.begin()[i], read);
    if (!expected) return;
    made->arguments.push_back(*std::move(expected));
    read += keys.begin()[i].words();
  }
  record_ = std::move(made);
}

void Repeat::forget() {
  wait_ = patience_;
  record_.reset();
}

int Repeat::traverse(visitproc visit, void* arg) const {
  if (record_) Py_VISIT(record_->overload_object.ptr());
  return 0;
}

}  // namespace cupola::python
