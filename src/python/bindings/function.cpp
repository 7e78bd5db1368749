#include "python/bindings/function.hpp"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <cupola/error.hpp>
#include <utility>

#include "driver/compiler_call.hpp"
#include "python/bindings/record.hpp"
#include "python/common/interpreter_lock.hpp"
#include "python/common/state_lock.hpp"
#include "support/text.hpp"

namespace cupola::python::bindings {
namespace {

// Every parameter of these APIs is an integer, a pointer, a float or a struct of integers. So one C call with a row of
// words fits them all, once each parameter has been given the words that the platform's ABI would put it in.
using Word = std::uint64_t;
#if defined(__x86_64__)
constexpr int register_words = 6;
constexpr bool large_structs_by_address = false;
#elif defined(__aarch64__)
constexpr int register_words = 8;
constexpr bool large_structs_by_address = true;
#else
#error "The calling convention of this processor is not known."
#endif
constexpr int usual_words = 20, max_words = 48, max_floats = 2, max_params = 20;

/// The type of this call is on purpose not the function's own.
template <size_t... I>
__attribute__((no_sanitize("undefined"))) Word call_with(void* function, const Word* words, std::index_sequence<I...>) {
  double floats[max_floats];
  std::memcpy(floats, words + max_words, sizeof floats);
  return reinterpret_cast<Word (*)(double, double, decltype(Word{I})...)>(function)(floats[0], floats[1], words[I]...);
}

Word call_with(void* function, const Word* words, int count) {
  if (count == register_words) return call_with(function, words, std::make_index_sequence<register_words>());
  if (count == usual_words) return call_with(function, words, std::make_index_sequence<usual_words>());
  return call_with(function, words, std::make_index_sequence<max_words>());
}

struct Placed : Param {
  int argument = -1;  ///< Its position in the Python call.
  int word = 0;
  PyObject* spare = nullptr;  ///< An earlier result, for `recycled`.
};

struct Plan {
  Signature signature;
  std::vector<Placed> params;
  std::vector<int> order;  ///< Parameters that have a size come after the rest.
  std::vector<int> arguments, results;
  int required = 0;
  int words = register_words;  ///< How many the call passes: the least of three sizes that is enough.
  nb::object success;
  bool recycles = false;  ///< Whether all results are scalars, which `recycled` then returns.
  nb::object last_results;
  void* address = nullptr;
  unsigned generation = 0;
  PyMethodDef definition;
};

/// Counts forks. The addresses that a parent has resolved lead into a driver that the child cannot use.
unsigned generation = 1;

thread_local Word last_failure = 0;

bool is_argument(Role role) {
  return role != Role::out && role != Role::out_array && role != Role::out_bytes && role != Role::borrowed;
}
bool is_result(Role role) { return role == Role::inout || !is_argument(role); }
bool has_size(Role role) { return role >= Role::array; }

void place(Plan& plan) {
  int registers = 0, stack = register_words, floats = 0;
  for (Placed& param : plan.params) {
    const bool by_value = param.role == Role::in;
    if (by_value && param.codec->kind == Kind::real) {
      param.word = max_words + floats++;
      continue;
    }
    int count = by_value ? static_cast<int>(param.codec->size + 7) / 8 : 1;
    if (count > 2 && large_structs_by_address) count = 1;
    const bool fits = count <= 2 && registers + count <= register_words;
    if (!fits && large_structs_by_address) registers = register_words;
    int& next = fits ? registers : stack;
    param.word = std::exchange(next, next + count);
  }
  if (stack > max_words || floats > max_floats || plan.params.size() > max_params) {
    throw nb::value_error(concat(plan.signature.name, " has more parameters than can be passed").c_str());
  }
  if (stack > register_words) plan.words = stack > usual_words ? max_words : usual_words;
}

/// The state of one call.
class Call {
 public:
  explicit Call(const Plan& plan) : plan_(plan) {
    std::memset(words_, 0, register_words * sizeof(Word));
    words_[max_words] = words_[max_words + 1] = 0;
    if (plan.words > register_words) std::memset(words_, 0, plan.words * sizeof(Word));
  }

  void prepare(int index, PyObject* argument) {
    const Placed& param = plan_.params[index];
    const Codec& codec = *param.codec;
    Word& word = words_[param.word];
    Word& cell = cells_[index] = 0;
    switch (param.role) {
      case Role::in:
        if (codec.kind == Kind::record) return pass_record(codec, argument, &word);
        codec.store(&cell, argument, keep_);
        word = cell;
        return;
      case Role::out:
      case Role::inout: {
        void* storage = &cell;
        if (codec.kind == Kind::record) storage = hold(index, new_record(codec));
        if (argument != nullptr && !(param.optional && argument == Py_None)) codec.store(storage, argument, keep_);
        // For a log iterator, None means that there is none.
        word = argument == Py_None && codec.kind == Kind::handle ? 0 : to_word(storage);
        return;
      }
      case Role::array:
        word = to_word(pass_array(param, argument));
        return;
      case Role::out_array:
        cell = size_of(param);
        word = to_word(hold(index, new_block(cell, codec.size)));
        if (cell == 0) word = 0;
        return;
      case Role::out_bytes:
        cell = size_of(param);
        word = to_word(std::memset(hold(index, new_block(cell, 1)), ' ', cell));
        return;
      case Role::borrowed:
        word = to_word(&cell);
        return;
      case Role::source:
      case Role::target:
        word = to_word(pass_buffer(param, argument, cell));
        return;
    }
  }

  Word invoke() {
    PyThreadState* thread = plan_.signature.blocks ? PyEval_SaveThread() : nullptr;
    const Word result = plan_.signature.compiles ? call_compiler() : call_with(plan_.address, words_, plan_.words);
    if (thread != nullptr) retake_interpreter_lock(thread);
    return result;
  }

  Word cell(int index) const { return cells_[index]; }

  nb::object result(int index) {
    const Placed& param = plan_.params[index];
    const Codec& codec = *param.codec;
    switch (param.role) {
      case Role::out_array:
        return codec.load_list(data_of(held_[index]), cells_[index], held_[index]);
      case Role::out_bytes:
        return nb::bytes(data_of(held_[index]), cells_[index]);
      case Role::borrowed:
        return codec.load_list(reinterpret_cast<void*>(cells_[index]), size_of(param), nullptr);
      default:
        if (codec.kind == Kind::record) return nb::borrow(held_[index]);
        if (words_[param.word] == 0) return nb::none();
        return codec.load(reinterpret_cast<void*>(words_[param.word]));
    }
  }

 private:
  static Word to_word(const void* address) { return reinterpret_cast<Word>(address); }

  /// A refusal comes only once the interpreter is gone, when this thread never gets the GIL back.
  Word call_compiler() try {
    const driver::CompilerCall compiling;
    return call_with(plan_.address, words_, plan_.words);
  } catch (const CudaSupportError&) {
    return 0;
  }

  char* hold(int index, const nb::object& record) {
    keep_.add(record);
    held_[index] = record.ptr();
    return data_of(record);
  }

  size_t count_in(int index) const {
    const Placed& param = plan_.params[index];
    const std::int64_t count = param.codec->load_integer(&cells_[index]);
    if (count < 0 && param.codec->is_signed) throw BadValue{PyExc_ValueError, concat(param.name, " is negative")};
    return count;
  }

  size_t size_of(const Placed& param) const {
    if (param.sizes.size() == 3) {
      const size_t pitch = count_in(param.sizes[0]), width = count_in(param.sizes[1]), rows = count_in(param.sizes[2]);
      size_t size = 0;
      if (rows == 0 || width == 0) return 0;
      return __builtin_mul_overflow(pitch, rows - 1, &size) || __builtin_add_overflow(size, width, &size) ? SIZE_MAX
                                                                                                          : size;
    }
    if (size_t end = 0; param.sizes.size() == 2) {
      return __builtin_add_overflow(count_in(param.sizes[0]), count_in(param.sizes[1]), &end) ? SIZE_MAX : end;
    }
    const size_t count = param.sizes.empty() ? 0 : count_in(param.sizes[0]);
    return param.extra < 0 && count == 0 ? 0 : count + param.extra;
  }

  void pass_record(const Codec& codec, PyObject* argument, Word* words) {
    if (codec.size <= 2 * sizeof(Word) || !large_structs_by_address) return codec.store(words, argument, keep_);
    const nb::object copy = new_record(codec);
    keep_.add(copy);
    codec.store(data_of(copy), argument, keep_);
    *words = to_word(data_of(copy));
  }

  void* pass_array(const Placed& param, PyObject* argument) {
    const Memory items = items_of(*param.codec, argument, keep_);
    if (items.size < size_of(param) && !(param.optional && items.size == 0)) {
      throw BadValue{PyExc_ValueError, concat("it has ", items.size, " items, but the call uses ", size_of(param))};
    }
    return items.address;
  }

  void* pass_buffer(const Placed& param, PyObject* argument, Word& scratch) {
    // A NumPy integer is a value to copy. Only the unsigned one of 64 bits stands for an address.
    const std::string_view type = Py_TYPE(argument)->tp_name;
    const bool is_value = param.role == Role::source && type != "numpy.uint64" &&
                          (type.starts_with("numpy.int") || type.starts_with("numpy.uint"));
    const Memory memory = memory_of(is_value ? owned(PyMemoryView_FromObject(argument)).ptr() : argument, keep_);
    if (memory.size < size_of(param)) {
      throw BadValue{PyExc_ValueError,
                     concat("the buffer has ", memory.size, " bytes, but the call uses ", size_of(param))};
    }
    if (param.role == Role::source || memory.writable) return memory.address;
    // Programs written for cuda.bindings receive results in `b" " * size`. Python shares the bytes objects of length 1.
    if (!PyBytes_CheckExact(argument)) throw BadValue{PyExc_ValueError, "the buffer is read-only"};
    if (memory.size > 1) return memory.address;
    if (!param.sizes.empty() && size_of(param) != 0)
      throw BadValue{PyExc_ValueError, "a single byte needs a bytearray"};
    return &scratch;
  }

  const Plan& plan_;
  Word words_[max_words + max_floats];
  Word cells_[max_params];
  PyObject* held_[max_params];
  Keep keep_;
};

/// Puts the arguments in the order of the parameters. Those that are left out are null.
void bind(const Plan& plan, PyObject* const* args, size_t count, PyObject* keywords, PyObject** bound) {
  const size_t most = plan.arguments.size();
  if (count > most)
    throw BadValue{PyExc_TypeError, concat("it takes ", most, most == 1 ? " argument" : " arguments", ", not ", count)};
  std::fill(std::copy_n(args, count, bound), bound + most, nullptr);
  for (Py_ssize_t k = 0; keywords != nullptr && k < PyTuple_GET_SIZE(keywords); ++k) {
    const std::string name = nb::borrow<nb::str>(PyTuple_GET_ITEM(keywords, k)).c_str();
    size_t i = 0;
    while (i < most && plan.params[plan.arguments[i]].name != name) ++i;
    if (i == most) throw BadValue{PyExc_TypeError, concat("it has no parameter '", name, '\'')};
    if (bound[i] != nullptr) throw BadValue{PyExc_TypeError, concat("argument '", name, "' is given twice")};
    bound[i] = args[count + k];
  }
  for (int i = 0; i < plan.required; ++i) {
    if (bound[i] != nullptr) continue;
    throw BadValue{PyExc_TypeError, concat("argument '", plan.params[plan.arguments[i]].name, "' is missing")};
  }
}

/// The tuple of a successful call. Allocating it and its handles would take longer than the rest of a short call, so
/// those of the previous call are filled anew wherever nobody else refers to them any more, as `zip` does.
nb::object recycled(Plan& plan, Call& call) {
  if (!plan.last_results.is_valid() || (Py_REFCNT(plan.last_results.ptr()) != 1 && !plan.results.empty())) {
    nb::object fresh = owned(PyTuple_New(static_cast<Py_ssize_t>(plan.results.size() + 1)));
    for (size_t i = 0; i <= plan.results.size(); ++i) PyTuple_SET_ITEM(fresh.ptr(), i, plan.success.inc_ref().ptr());
    plan.last_results = std::move(fresh);
  }
  nb::object tuple = plan.last_results;
#if PY_VERSION_HEX >= 0x030E0000
  reinterpret_cast<PyTupleObject*>(tuple.ptr())->ob_hash = -1;
#endif
  PyObject** item = &PyTuple_GET_ITEM(tuple.ptr(), 0);
  for (const int index : plan.results) {
    Placed& param = plan.params[index];
    ++item;
    const auto is_free_handle = [&](PyObject* object) {
      return object != nullptr && Py_TYPE(object) == param.codec->type && Py_REFCNT(object) == 1;
    };
    // In `status, h = f()` the previous handle is still in use, but the one before it no longer is.
    if (param.codec->kind == Kind::handle && !is_free_handle(*item) && param.spare != nullptr)
      std::swap(*item, param.spare);
    if (param.codec->kind == Kind::handle && is_free_handle(*item)) {
      reinterpret_cast<HandleObject*>(*item)->storage = call.cell(index);
      continue;
    }
    PyObject* previous = std::exchange(*item, call.result(index).release().ptr());
    if (param.codec->kind == Kind::handle && param.spare == nullptr) std::swap(previous, param.spare);
    Py_XDECREF(previous);
  }
  return tuple;
}

nb::object collect(Plan& plan, Call& call, Word returned, PyObject* first_argument) {
  const Signature& signature = plan.signature;
  if (!plan.success.is_valid()) {
    // A count of bytes that is -1 leaves the cause in errno. Any other negative one is a status, and far larger.
    if (returned == ~Word{0}) returned = -static_cast<Word>(std::max(errno, 1));
    return signature.result->load(&returned);
  }
  const bool succeeded = static_cast<int>(returned) == 0;
  if (succeeded && plan.recycles) return recycled(plan, call);
  if (!succeeded) last_failure = returned;
  const bool with_status = !signature.fail.is_valid();
  if (!with_status) {
    if (!succeeded) return signature.fail(signature.result->load(&returned), nb::handle(first_argument));
    if (plan.results.size() <= 1) return plan.results.empty() ? nb::none() : call.result(plan.results[0]);
  }
  nb::object tuple = owned(PyTuple_New(static_cast<Py_ssize_t>(plan.results.size() + with_status)));
  Py_ssize_t at = 0;
  const auto add = [&](nb::object item) { PyTuple_SET_ITEM(tuple.ptr(), at++, item.release().ptr()); };
  if (with_status) add(succeeded ? plan.success : signature.result->load(&returned));
  for (const int index : plan.results) add(succeeded ? call.result(index) : nb::none());
  return tuple;
}

PyObject* call_function(PyObject* holder, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  Plan& plan = **static_cast<Plan**>(PyModule_GetState(holder));
  const Placed* current = nullptr;
  const StateLock lock;
  try {
    PyObject* bound[max_params];
    if (keywords != nullptr || static_cast<size_t>(count) != plan.arguments.size()) [[unlikely]] {
      bind(plan, args, count, keywords, bound);
      args = bound;
    }
    Call call(plan);
    for (const int index : plan.order) {
      current = &plan.params[index];
      call.prepare(index, current->argument < 0 ? nullptr : args[current->argument]);
    }
    current = nullptr;
    if (plan.generation != generation) [[unlikely]] {
      plan.address = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(plan.signature.resolve()));
      plan.generation = generation;
    }
    return collect(plan, call, call.invoke(), plan.required > 0 ? args[0] : Py_None).release().ptr();
  } catch (...) {
    restore_exception(
        concat(plan.signature.name, "()", current != nullptr ? concat(", argument '", current->name, '\'') : ""));
    return nullptr;
  }
}

}  // namespace

int second_status() { return static_cast<int>(last_failure >> 32); }

nb::object make_function(Signature signature, nb::handle module_name) {
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  Plan& plan = *new Plan{std::move(signature)};
  for (const Param& param : plan.signature.params) {
    const int index = static_cast<int>(plan.params.size());
    plan.params.push_back({param});
    if (is_result(param.role)) plan.results.push_back(index);
    if (!is_argument(param.role)) continue;
    plan.params.back().argument = static_cast<int>(plan.arguments.size());
    plan.arguments.push_back(index);
    if (!(param.optional && param.role == Role::inout)) plan.required = static_cast<int>(plan.arguments.size());
  }
  for (const bool sized : {false, true}) {
    for (size_t i = 0; i < plan.params.size(); ++i) {
      if (has_size(plan.params[i].role) == sized) plan.order.push_back(static_cast<int>(i));
    }
  }
  place(plan);
  // Without the GIL, a count of references does not show that no other thread has an object.
  plan.recycles = !is_free_threaded && !plan.signature.fail.is_valid() &&
                  std::all_of(plan.results.begin(), plan.results.end(), [&](int index) {
                    return plan.params[index].role == Role::out && plan.params[index].codec->kind != Kind::record;
                  });
  const Word zero = 0;
  if (plan.signature.result->kind == Kind::enumeration) plan.success = plan.signature.result->load(&zero);

  // A built-in whose `self` is a module is called by the interpreter's shortest path, and prints and pickles as a
  // plain function does. So each plan is the state of a small module of its own.
  static PyModuleDef holder_definition = {PyModuleDef_HEAD_INIT, "cupola._bindings.function", nullptr, sizeof(Plan*)};
  const nb::object holder = owned(PyModule_Create(&holder_definition));
  *static_cast<Plan**>(PyModule_GetState(holder.ptr())) = &plan;
  plan.definition = {plan.signature.name.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call_function)),
                     METH_FASTCALL | METH_KEYWORDS, plan.signature.doc.c_str()};
  return owned(PyCFunction_NewEx(&plan.definition, holder.ptr(), module_name.ptr()));
}

}  // namespace cupola::python::bindings
