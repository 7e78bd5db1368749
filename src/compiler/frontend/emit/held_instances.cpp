#include "compiler/frontend/emit/held_instances.hpp"

#include <algorithm>

namespace cupola::compiler {

bool is_mutable_record(const Type& type) {
  return type.is(Kind::record) && type->role == Role::mutable_class && !type->readonly;
}

void HeldInstances::note_made(const Type& owner) {
  if (made_.insert(owner->object.get()).second) check();
}

void HeldInstances::note_changed(const Type& instance) {
  if (changed_.insert(instance->object.get()).second) check();
}

void HeldInstances::note_shared(const Type& owner, const Type& instance, const Frame& where) {
  const auto is_it = [&](const Sharing& known) {
    return known.owner == owner->object.get() && known.instance == instance;
  };
  if (std::ranges::any_of(shared_, is_it)) return;
  shared_.push_back({owner->object.get(), instance, where});
  check();
}

bool HeldInstances::may_change(const Type& instance) const {
  return is_mutable_record(instance) &&
         (changed_.contains(instance->object.get()) ||
          std::ranges::any_of(instance->members, [&](const Type& member) { return may_change(member); }));
}

void HeldInstances::check() const {
  for (const auto& [owner, instance, where] : shared_) {
    if (!made_.contains(owner) || !may_change(instance)) continue;
    fail("line ", where.position.line, " gives a field a ", instance->label,
         " that has another name, and the kernel changes a ", instance->label,
         ": a field cannot share it, so give it `.copy()` there, or freeze the class");
  }
}

}  // namespace cupola::compiler
