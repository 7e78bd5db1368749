// Dictionaries whose keys are constant strings, as `**keywords` gives them. One is a handle with a field for each key.
#include <algorithm>

#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/tiles/language.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

struct Dictionary {
  void set(const std::string& key, const Value& value) {
    const auto place = std::ranges::find(keys, key, &Field::name) - keys.begin();
    if (place == std::ssize(keys)) keys.push_back({key}), values.emplace_back();
    values[place] = value;
  }
  Value value(const char* label = "dict") const {
    return compose({.kind = Kind::handle, .fields = keys, .label = label}, values);
  }

  std::vector<Field> keys;
  Values values;
};

Dictionary dictionary_of(const Value& value) {
  if (!value.is(Kind::handle) || value.type->label != "dict")
    fail("expected a dictionary that the kernel made, not ", value.type);
  return {value.type->fields, value.members()};
}

const std::string& key_of(const Value& key) {
  if (!key.is(Kind::text)) fail("the keys of a dictionary must be constant strings, not ", key.type);
  return key.type->label;
}

/// From keys and values in turn, or from values and then a tuple of the keys.
template <bool keys_last>
Value build(Call& c) {
  const Values items = c[0].members(), keys = keys_last ? items.back().members() : Values();
  Dictionary made;
  for (std::size_t i = 0; i < keys.size(); ++i) made.set(key_of(keys[i]), items[i]);
  for (std::size_t i = 0; !keys_last && i < items.size(); i += 2) made.set(key_of(items[i]), items[i + 1]);
  return made.value();
}

template <bool may_repeat>
Value merge(Call& c) {
  Dictionary all = dictionary_of(c[0]);
  const Dictionary more = dictionary_of(c[1]);
  for (std::size_t i = 0; i < more.keys.size(); ++i) {
    const std::string& key = more.keys[i].name;
    if (!may_repeat && find_field(c[0].type, key) >= 0) fail("the call has two values for '", key, "'");
    all.set(key, more.values[i]);
  }
  return all.value();
}

template <bool has_default>
Value look_up(Call& c) {
  const int index = find_field(c[0].type, key_of(c[1]));
  if (index < 0 && !has_default) fail("the dictionary has no key '", key_of(c[1]), "'");
  return index < 0 ? c[2] : c[0].member(index);
}

template <bool with_values>
Value keys(Call& c) {
  Values all;
  for (const Field& field : c[0].type->fields) {
    const Value key = static_value(text_type(field.name));
    all.push_back(with_values ? tuple_value({key, c[0].member(all.size())}) : key);
  }
  return tuple_value(all);
}

Value with_keywords(Call& c) {
  Values items = items_of(c.e, c[0]);
  items.push_back(dictionary_of(c[1]).value("keywords"));
  return tuple_value(items);
}

constexpr Builtin table[] = {
    {"dict.build", "*items", build<false>},
    {"dict.build_by_keys", "*items", build<true>},
    {"dict.merge", "a b", merge<false>},
    {"dict.merge_over", "a b", merge<true>},
    {"dict.with_keywords", "items keywords", with_keywords},
    {"dict.get", "self key default?", look_up<true>},
    {"dict.keys", "self", keys<false>},
    {"dict.items", "self", keys<true>},
    {"dict.values", "self", [](Call& c) { return tuple_value(c[0].members()); }},
    {"dict:operator.getitem", "a b", look_up<false>},
    {"dict:operator.contains", "a b",
     [](Call& c) { return scalar(weak(boolean), bit(find_field(c[0].type, key_of(c[1])) >= 0)); }},
    {"dict:len", "obj", [](Call& c) { return loose(std::ssize(c[0].type->members)); }},
};

}  // namespace

constexpr std::span<const Builtin> dictionary_builtins = table;

Arguments spread(Values items) {
  Arguments arguments{std::move(items)};
  if (arguments.values.empty() || !arguments.values.back().is(Kind::handle) ||
      arguments.values.back().type->label != "keywords")
    return arguments;
  const Value keywords = arguments.values.back();
  arguments.values.pop_back();
  for (const Value& each : keywords.members()) arguments.values.push_back(each);
  for (const Field& field : keywords.type->fields) arguments.keywords.push_back(field.name);
  return arguments;
}

Value take_keywords(Arguments& arguments, const std::vector<std::string_view>& names) {
  Dictionary others;
  auto value = arguments.values.end() - std::ssize(arguments.keywords);
  for (auto keyword = arguments.keywords.begin(); keyword != arguments.keywords.end();) {
    if (std::ranges::count(names, *keyword) != 0) {
      ++keyword, ++value;
      continue;
    }
    others.set(*keyword, *value);
    keyword = arguments.keywords.erase(keyword), value = arguments.values.erase(value);
  }
  return others.value();
}

}  // namespace cupola::compiler::tiles
