#include <unordered_map>

#include "cpu/driver/api.hpp"

namespace cupola::cpu::api {
namespace {

// Never destroyed: threads may still use the driver while the process exits.
auto& objects = *new std::unordered_map<std::uintptr_t, Object*>;
std::uintptr_t last_id = 0xc0de'0000'0000;

}  // namespace

Object::Object(Context* owner) : owner(owner), id_(last_id += 16) { objects.emplace(id_, this); }

Object::~Object() { objects.erase(id_); }

Object::Handle Object::publish() {
  published_ = shared_from_this();
  return handle();
}

void Object::retire() {
  objects.erase(id_);
  unpublish();
}

Object* Object::lookup(std::uintptr_t id) {
  const auto found = objects.find(id);
  return found == objects.end() ? nullptr : found->second;
}

void Object::retire_all_of(const Context* owner) {
  std::vector<std::shared_ptr<Object>> owned;
  for (const auto& [id, object] : objects) {
    if (object->owner == owner) owned.push_back(object->shared_from_this());
  }
  for (const auto& object : owned) object->retire();
}

}  // namespace cupola::cpu::api
