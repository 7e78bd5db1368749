// What every entry point of the CPU device's driver is made with: failures, the lock, handles and registration.
//
// One lock guards all of the driver's state. Entry points and queued work run with it held, and give it up only to
// wait, to run a kernel or a callback, or to move many bytes.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "support/text.hpp"

namespace cupola::cpu::api {

/// How an entry point fails.
struct Failure {
  CUresult code;
  std::string detail;
};

[[noreturn]] void fail(CUresult code);
[[noreturn]] void fail(CUresult code, std::string detail);

/// Fails with CUDA_ERROR_NOT_SUPPORTED, naming what was asked for.
[[noreturn]] void unsupported(std::string_view what);

inline void require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) fail(code);
}

/// Fails with CUDA_ERROR_INVALID_VALUE and the rule that was broken.
inline void require(bool condition, const char* rule) {
  if (!condition) fail(CUDA_ERROR_INVALID_VALUE, rule);
}

/// What a pointer argument that must not be null points to.
template <class T>
T& at(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// An array argument, which may be null only if it is empty.
template <class T>
std::span<T> items(T* pointer, std::size_t count) {
  require(pointer != nullptr || count == 0);
  return {pointer, count};
}

/// Stores through a pointer argument that may be null.
template <class T, class Value>
void give(T* pointer, const Value& value) {
  if (pointer != nullptr) *pointer = static_cast<T>(value);
}

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

/// Holds the driver's lock.
struct Locked : Immovable {
  Locked();
  ~Locked();
};

/// Gives up the driver's lock. Keep what is needed afterwards by shared pointer.
struct Unlocked : Immovable {
  Unlocked();
  ~Unlocked();
};

/// Runs a function of the user's without the lock. Driver calls that it makes are refused, as on a GPU.
struct InCallback : Unlocked {
  InCallback();
  ~InCallback();
};

struct Context;

/// Something that has a handle. Handles are never reused, so a stale one is always noticed.
class Object : public std::enable_shared_from_this<Object>, Immovable {
 public:
  explicit Object(Context* owner = nullptr);
  virtual ~Object();

  /// Converts to any of the driver's handle types.
  struct Handle {
    std::uintptr_t value;
    template <class T>
    operator T*() const {
      return reinterpret_cast<T*>(value);
    }
  };
  Handle handle() const { return {id_}; }
  std::uint64_t id() const { return id_; }

  /// Keeps the object until `retire`, on behalf of the caller who gets the handle.
  Handle publish();

  /// Leaves the object to those that refer to it, with its handle still valid.
  void unpublish() { const auto last_reference = std::move(published_); }

  /// Makes the handle invalid. The object lasts while work refers to it.
  void retire();

  static Object* lookup(std::uintptr_t id);
  static void retire_all_of(const Context* owner);

  Context* const owner;  ///< Whose destruction retires this, if any.

 private:
  std::uintptr_t id_;
  std::shared_ptr<Object> published_;
};

template <class T>
std::shared_ptr<T> share(T& object) {
  return {object.shared_from_this(), &object};
}

template <class T>
T& find(std::uint64_t id, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) {
  auto* object = dynamic_cast<T*>(Object::lookup(id));
  require(object != nullptr, otherwise);
  return *object;
}

template <class T>
T& find(const void* handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) {
  return find<T>(reinterpret_cast<std::uintptr_t>(handle), otherwise);
}

/// The version that the driver reports: 13000, or what CUPOLA_CPU_DRIVER_VERSION names.
int driver_version();

/// True during a call through an entry point for which the null stream is the per-thread one.
bool null_stream_is_per_thread();

/// One signature of one driver function. Constructing it makes it known to cuGetProcAddress.
struct Entry {
  Entry(const char* name, int version, void* legacy, void* per_thread);
  const char* name;
  int version;
  void* legacy;
  void* per_thread;
  const Entry* next;
};

/// Runs `body` as a driver call: under the lock, with exceptions turned into a status.
CUresult guard(void (*body)(void*), void* closure, bool per_thread);

template <class Signature, auto body>
struct Thunk;

template <class... Arguments, void (*body)(Arguments...)>
struct Thunk<CUresult (*)(Arguments...), body> {
  template <bool per_thread>
  static CUresult call(Arguments... arguments) {
    auto bound = [&] { body(arguments...); };
    return guard([](void* closure) { (*static_cast<decltype(bound)*>(closure))(); }, &bound, per_thread);
  }
};

/// Begins the definition of the signature that `name` has had since `version`; cudaTypedefs.h checks the parameters.
/// The body returns nothing, and fails by `fail` or `require`. Others may call it as `name_version`.
#define CUPOLA_API(name, version, ...)                                                                         \
  static void name##_##version(__VA_ARGS__);                                                                   \
  static const Entry name##_##version##_entry(                                                                 \
      #name, version, reinterpret_cast<void*>(&Thunk<PFN_##name##_v##version, name##_##version>::call<false>), \
      reinterpret_cast<void*>(&Thunk<PFN_##name##_v##version, name##_##version>::call<true>));                 \
  static void name##_##version(__VA_ARGS__)

}  // namespace cupola::cpu::api
