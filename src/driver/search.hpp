// The places where a CUDA toolkit's files may be.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::driver {

/// One installation: a toolkit's root, a conda prefix, or the wheels of one CUDA release in one site-packages.
struct Installation {
  std::vector<std::string> roots;  ///< Several for the CUDA 12 wheels, which have a folder each.
  int major = 0;                   ///< 0 where the layout does not tell.

  /// Every `root/folder/file` that exists.
  std::vector<std::string> find(std::initializer_list<std::string_view> folders, std::string_view file) const;
};

/// The installations that exist, in the order of preference. Those that the driver is too old for come last.
std::vector<Installation> installations();

/// Moves the places that are `wanted` to the front, and otherwise keeps their order.
template <class Wanted>
void prefer(std::vector<Installation>& places, Wanted wanted) {
  std::vector<Installation> first, last;
  for (Installation& place : places) (wanted(place) ? first : last).push_back(std::move(place));
  first.insert(first.end(), last.begin(), last.end());
  places = std::move(first);
}

/// The folder of libcupola.so.
std::string own_folder();

std::string parent_folder(std::string_view path);
bool path_exists(const std::string& path);
std::vector<std::string> matching_paths(const std::string& folder, std::string_view pattern);

}  // namespace cupola::driver
