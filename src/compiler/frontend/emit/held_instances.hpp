// A mutable instance lies within the one whose field it is, so giving it to a field copies it, where Python would share
// it. That can show only if it has another name and instances of its class are changed. Such programs are refused.
#pragma once

#include <set>

#include "compiler/host.hpp"

namespace cupola::compiler {

bool is_mutable_record(const Type& type);

/// Each method fails once the three things that it notes have come together.
class HeldInstances {
 public:
  /// The program makes an instance of this class. Those in arrays are records, whose fields take copies as in NumPy.
  void note_made(const Type& owner);
  void note_changed(const Type& instance);
  /// An instance that has another name is given to a field.
  void note_shared(const Type& owner, const Type& instance, const Frame& where);

 private:
  struct Sharing {
    const void* owner;
    Type instance;
    Frame where;
  };

  bool may_change(const Type& instance) const;
  void check() const;

  std::set<const void*> made_, changed_;
  std::vector<Sharing> shared_;
};

}  // namespace cupola::compiler
