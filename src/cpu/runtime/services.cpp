// The system calls of device code, and the table of all that translated code can call.
#include <time.h>

#include <cstdio>
#include <cstring>

#include "cpu/debugger/tracer.hpp"
#include "cpu/runtime/access.hpp"
#include "cpu/runtime/report.hpp"
#include "cpu/runtime/watch.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

std::string read_string(const Thread& thread, Word site, Word address) {
  const auto* start = reinterpret_cast<const char*>(address);
  return {start, strnlen(start, readable_range(thread, site, address, 1).end() - address)};
}

/// Formats as the GPU's `printf` does. The arguments lie in one buffer, each aligned to its size.
class Printer {
 public:
  Printer(const Thread& thread, Word site, Word arguments) : thread_(thread), site_(site), next_(arguments) {}

  std::string format(std::string_view text) {
    for (std::size_t percent = 0; (percent = text.find('%')) != std::string_view::npos;) {
      out_ += text.substr(0, percent);
      text.remove_prefix(percent);
      const std::size_t letter = text.find_first_not_of("-+ #0123456789.*hljztL", 1);
      if (letter == std::string_view::npos) break;
      convert(text.substr(0, letter), text[letter]);
      text.remove_prefix(letter + 1);
    }
    return out_ += text;
  }

  Word count() const { return count_; }

 private:
  template <class T>
  T take() {
    next_ = translate::align_up(next_, sizeof(T));
    readable_range(thread_, site_, next_, sizeof(T));
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(next_), sizeof(T));
    next_ += sizeof(T);
    ++count_;
    return value;
  }

  template <class T>
  void print(const std::string& specification, T value) {
    constexpr int longest = 1 << 20;
    const int length = std::min(std::snprintf(nullptr, 0, specification.c_str(), value), longest);
    if (length <= 0) return;
    out_.resize(out_.size() + length);
    std::snprintf(out_.data() + out_.size() - length, length + 1, specification.c_str(), value);
  }

  void convert(std::string_view prefix, char letter) {
    std::string shape;
    for (const char part : prefix.substr(0, prefix.find_first_of("hljztL"))) {
      shape += part == '*' ? concat(take<std::int32_t>()) : concat(part);
    }
    if (std::strchr("diouxX", letter) && prefix.find_first_of("ljzt") != std::string_view::npos) {
      print(concat(shape, "ll", letter), take<long long>());
    } else if (std::strchr("diouxX", letter)) {
      print(concat(shape, prefix.ends_with("hh") ? "hh" : prefix.ends_with('h') ? "h" : "", letter), take<int>());
    } else if (std::strchr("aAeEfFgG", letter)) {
      print(shape + letter, take<double>());
    } else if (letter == 'c') {
      print(shape + letter, take<int>());
    } else if (letter == 'p') {
      print(shape + letter, take<void*>());
    } else if (letter == 's') {
      const Word address = take<Word>();
      print(shape + letter, address == 0 ? "(null)" : read_string(thread_, site_, address).c_str());
    } else {
      out_ += letter == '%' ? "%" : concat(prefix, letter);
    }
  }

  const Thread& thread_;
  const Word site_;
  Word next_;
  Word count_ = 0;
  std::string out_;
};

void trace(ThreadState* state, Word, const Word* arguments) {
  if (Tracer* tracer = Tracer::current()) tracer->note(thread_of(state), arguments);
}

Word allocate(const Thread& thread, Word site, Word size, Word alignment) {
  const Word address = address_of(allocate_watched(thread, site, size, alignment));
  if (Tracer* tracer = Tracer::current(); tracer && address != 0) tracer->note_allocation({address, size});
  return address;
}

/// No exception can pass through translated code: one that comes this far stops the launch.
template <auto function, class Result, class... Rest>
Result guarded(ThreadState* state, Rest... rest) {
  try {
    return function(state, rest...);
  } catch (...) {
    thread_of(state).block->grid().fail();
  }
  thread_of(state).block->abandon();
}

template <auto function, class Result, class... Rest>
void* guard(Result (*)(ThreadState*, Rest...)) {
  return reinterpret_cast<void*>(guarded<function, Result, Rest...>);
}

}  // namespace

void abi::stop(ThreadState* state, Word site, Word why) {
  using Kind = Fault::Kind;
  static constexpr std::pair<Kind, std::string_view> causes[] = {
      {Kind::cancelled, "interrupted"},
      {Kind::trap, "the kernel trapped"},
      {Kind::trap, "the kernel reached a breakpoint"},
      {Kind::stack_overflow, "stack overflow"},
      {Kind::illegal_address, "call through a pointer that names no function with these parameters"},
      {Kind::illegal_instruction, "the index of a branch lies outside its table"},
  };
  throw fault_at(thread_of(state), site, causes[why].first, causes[why].second);
}

Word abi::vprintf(ThreadState* state, Word site, const Word* arguments) {
  const Thread& thread = thread_of(state);
  if (arguments[0] == 0) return ~Word{0};
  Printer printer(thread, site, arguments[1]);
  const std::string text = printer.format(read_string(thread, site, arguments[0]));
  if (const Tracer* tracer = Tracer::current(); !tracer) {
    thread.block->grid().print(text);
  } else if (tracer->prints()) {  // At once, to come before the next prompt.
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
  return printer.count();
}

Word abi::assertfail(ThreadState* state, Word site, const Word* arguments) {
  const Thread& thread = thread_of(state);
  const auto text = [&](int index) { return arguments[index] == 0 ? "" : read_string(thread, site, arguments[index]); };
  const std::string where = concat(text(1), ':', static_cast<std::uint32_t>(arguments[2]), ": ", text(3), ": ");
  const std::string what = concat("Assertion `", text(0), "` failed.");
  std::fprintf(stderr, "%sblock: [%s], thread: [%s] %s\n", where.c_str(), join(thread.block->ctaid, ",").c_str(),
               join(thread.tid, ",").c_str(), what.c_str());
  throw fault_at(thread, site, Fault::Kind::assertion, where + what);
}

Word abi::malloc(ThreadState* state, Word site, const Word* arguments) {
  return allocate(thread_of(state), site, arguments[0], 16);
}

Word abi::aligned_malloc(ThreadState* state, Word site, const Word* arguments) {
  return allocate(thread_of(state), site, arguments[0], arguments[1]);
}

Word abi::free(ThreadState* state, Word site, const Word* arguments) {
  const Thread& thread = thread_of(state);
  if (Tracer* tracer = Tracer::current(); tracer && arguments[0] != 0) tracer->note_access({arguments[0], 1}, true);
  if (arguments[0] != 0 && !heap_free(reinterpret_cast<void*>(arguments[0]))) {
    throw fault_at(thread, site, Fault::Kind::illegal_address,
                   concat("free of ", hex(arguments[0]), ", which has been freed already or did not come from malloc"));
  }
  thread.block->forget_known_ranges();
  return 0;
}

Word abi::nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return Word{1'000'000'000} * now.tv_sec + now.tv_nsec;
}

void* find_runtime_function(std::string_view name) {
#define CUPOLA_GUARDED(function) {#function, guard<abi::function>(abi::function)}
#define CUPOLA_PLAIN(function)                        \
  {                                                   \
    #function, reinterpret_cast<void*>(abi::function) \
  }
  static const std::pair<std::string_view, void*> functions[] = {
      CUPOLA_GUARDED(stop),
      CUPOLA_GUARDED(exit_thread),
      CUPOLA_GUARDED(check_access),
      CUPOLA_GUARDED(check_within),
      CUPOLA_GUARDED(copy),
      CUPOLA_GUARDED(copy_tile),
      CUPOLA_GUARDED(commit_copies),
      CUPOLA_GUARDED(await_copies),
      CUPOLA_GUARDED(multiply_in_group),
      CUPOLA_GUARDED(commit_products),
      CUPOLA_GUARDED(await_products),
      CUPOLA_GUARDED(sample),
      CUPOLA_GUARDED(use_surface),
      CUPOLA_GUARDED(barrier),
      CUPOLA_GUARDED(warp),
      CUPOLA_GUARDED(converge),
      CUPOLA_GUARDED(poll),
      CUPOLA_GUARDED(sleep),
      CUPOLA_GUARDED(cluster_arrive),
      CUPOLA_GUARDED(cluster_wait),
      CUPOLA_GUARDED(mbarrier),
      CUPOLA_GUARDED(vprintf),
      CUPOLA_GUARDED(assertfail),
      CUPOLA_GUARDED(malloc),
      CUPOLA_GUARDED(aligned_malloc),
      CUPOLA_GUARDED(free),
      CUPOLA_GUARDED(watch),
      CUPOLA_GUARDED(acquire),
      CUPOLA_GUARDED(fence),
      CUPOLA_GUARDED(load_unset),
      CUPOLA_GUARDED(store_unset),
      CUPOLA_GUARDED(declare_unset),
      CUPOLA_GUARDED(renew_unset),
      CUPOLA_GUARDED(use_unset),
      CUPOLA_PLAIN(nanoseconds),
      CUPOLA_PLAIN(compute),
      CUPOLA_PLAIN(find_nth_bit),
      {"trace", guard<trace>(trace)},
  };
#undef CUPOLA_GUARDED
#undef CUPOLA_PLAIN
  for (const auto& [known, address] : functions) {
    if (known == name) return address;
  }
  return nullptr;
}

}  // namespace cupola::cpu
