// Sampling textures, and reading and writing surfaces, by the formulas of the CUDA programming guide.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "cpu/runtime/numeric.hpp"
#include "cpu/runtime/report.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

using Channels = std::array<std::uint32_t, 4>;
using Index = std::array<std::int64_t, 3>;

struct Registry {
  std::mutex mutex;
  std::map<Word, std::shared_ptr<const Texture>> textures;
};
Registry& registry = *new Registry;  // Never destroyed, because objects may be released while the process exits.

const Texture& find_texture(const Thread& thread, Word site, Word handle, const Fetch& fetch, bool is_surface) {
  const std::string_view noun = is_surface ? "surface" : "texture";
  const auto fail = [&](Fault::Kind kind, const auto&... pieces) {
    throw fault_at(thread, site, kind, concat(pieces...));
  };
  std::shared_ptr<const Texture>& texture = thread.block->textures[handle];
  if (!texture) {
    const std::lock_guard lock(registry.mutex);
    const auto found = registry.textures.find(handle);
    if (found != registry.textures.end()) texture = found->second;
    if (texture && !find_allocation(address_of(texture->levels[0].start)))
      fail(Fault::Kind::illegal_address, "the memory of the ", noun, " has been freed");
  }
  if (!texture || texture->is_surface != is_surface)
    fail(Fault::Kind::illegal_address, hex(handle), " is no ", noun, " object, or one that has been destroyed");
  if (!texture->unsupported.empty())
    fail(Fault::Kind::unsupported, "the CPU device does not support ", texture->unsupported);
  if (fetch.layered != (texture->layers != 0))
    fail(Fault::Kind::illegal_instruction, "the ", noun, fetch.layered ? " has no layers" : " has layers");
  return *texture;
}

std::byte* row_at(const Texture::Level& level, const Index& index, Word layer) {
  return level.start + ((layer * level.extents[2] + index[2]) * level.extents[1] + index[1]) * level.pitch;
}

/// The hardware interpolates with weights of 8 bits.
double coarse(double fraction) { return std::round(fraction * 256) / 256; }

class Sampler {
 public:
  Sampler(const Texture& texture, const Fetch& fetch, const Texel& texel)
      : texture_(texture),
        fetch_(fetch),
        texel_(texel),
        layer_(fetch.layered ? std::min(texel.layer, texture.layers - 1) : 0) {}

  Channels sample() const {
    const auto last = static_cast<float>(texture_.levels.size() - 1);
    const float wanted = std::fmin(std::fmax(texel_.level, texture_.lowest_level), texture_.highest_level);
    const double level = std::fmin(std::fmax(wanted, 0.0F), last);
    if (!texture_.blends_levels) return sample(texture_.levels[std::lround(level)]);
    const auto lower = static_cast<std::size_t>(level);
    return blend(coarse(level - std::floor(level)), [&](int step) { return sample(texture_.levels[lower + step]); });
  }

 private:
  template <class Side>
  static Channels blend(double weight, Side side) {
    Channels result = side(weight == 1);
    if (weight == 0 || weight == 1) return result;
    const Channels other = side(1);
    for (std::size_t i = 0; i < result.size(); ++i) {
      const double mixed = (1 - weight) * std::bit_cast<float>(result[i]) + weight * std::bit_cast<float>(other[i]);
      result[i] = encode_float(Format::f32, mixed);
    }
    return result;
  }

  Channels sample(const Texture::Level& level) const {
    const bool between = !fetch_.whole && (texture_.interpolates || fetch_.gathered != 0);
    Index index{};
    std::array<double, 3> weights{};
    for (unsigned axis = 0; axis < fetch_.axes; ++axis) {
      const std::uint32_t bits = texel_.coordinates[axis];
      double x = fetch_.whole ? static_cast<double>(static_cast<std::int32_t>(bits)) : std::bit_cast<float>(bits);
      if (texture_.normalized && !fetch_.whole) x *= level.extents[axis];
      x = std::isnan(x) ? 0 : std::clamp(x, -0x1p52, 0x1p52) - (between ? 0.5 : 0);
      index[axis] = static_cast<std::int64_t>(std::floor(x));
      if (between) weights[axis] = coarse(x - std::floor(x));
    }
    if (fetch_.gathered == 0) return interpolate(level, index, weights, fetch_.axes);
    const auto corner = [&](int x, int y) { return read(level, {index[0] + x, index[1] + y, 0})[fetch_.gathered - 1]; };
    return {corner(0, 1), corner(1, 1), corner(1, 0), corner(0, 0)};
  }

  Channels interpolate(const Texture::Level& level, const Index& index, const std::array<double, 3>& weights,
                       unsigned axes) const {
    if (axes == 0) return read(level, index);
    return blend(weights[axes - 1], [&](int step) {
      Index neighbour = index;
      neighbour[axes - 1] += step;
      return interpolate(level, neighbour, weights, axes - 1);
    });
  }

  Channels read(const Texture::Level& level, Index index) const {
    for (unsigned axis = 0; axis < fetch_.axes; ++axis) {
      const std::int64_t size = level.extents[axis];
      std::int64_t& i = index[axis];
      if (i >= 0 && i < size) continue;
      const std::int64_t folded = (i % (2 * size) + 2 * size) % (2 * size);
      switch (texture_.edges[axis]) {
        case Texture::Edge::border:
          return std::bit_cast<Channels>(texture_.border);
        case Texture::Edge::clamp:
          i = i < 0 ? 0 : size - 1;
          break;
        case Texture::Edge::wrap:
          i = folded % size;
          break;
        case Texture::Edge::mirror:
          i = std::min(folded, 2 * size - 1 - folded);
          break;
      }
    }
    const std::byte* element = row_at(level, index, layer_) + index[0] * texture_.channels * texture_.channel_bytes;
    Channels result{};
    for (unsigned i = 0; i < texture_.channels; ++i) {
      std::memcpy(&result[i], element + i * texture_.channel_bytes, texture_.channel_bytes);
      result[i] = widen(result[i]);
    }
    return result;
  }

  std::uint32_t widen(std::uint32_t bits) const {
    if (texture_.channel_bytes == 4) return bits;
    if (texture_.kind == Texture::Kind::real) return encode_float(Format::f32, decode_float(Format::f16, bits));
    const bool is_signed = texture_.kind == Texture::Kind::signed_integer;
    const std::int32_t largest = (1 << (8 * texture_.channel_bytes - is_signed)) - 1;
    auto value = static_cast<std::int32_t>(bits);
    if (value > largest) value -= 2 * (largest + 1);
    return texture_.as_fractions ? encode_float(Format::f32, std::max(static_cast<double>(value) / largest, -1.0))
                                 : value;
  }

  const Texture& texture_;
  const Fetch& fetch_;
  const Texel& texel_;
  const Word layer_;
};

}  // namespace

void add_texture(std::uint64_t handle, Texture texture) {
  const std::lock_guard lock(registry.mutex);
  registry.textures[handle] = std::make_shared<Texture>(std::move(texture));
}

void remove_texture(std::uint64_t handle) {
  const std::lock_guard lock(registry.mutex);
  registry.textures.erase(handle);
}

void abi::sample(ThreadState* state, Word site, Word handle, Word packed, Texel* texel) {
  const auto fetch = std::bit_cast<Fetch>(packed);
  texel->channels = Sampler(find_texture(thread_of(state), site, handle, fetch, false), fetch, *texel).sample();
}

void abi::use_surface(ThreadState* state, Word site, Word handle, Word packed, Texel* texel) {
  const Thread& thread = thread_of(state);
  const auto fetch = std::bit_cast<Fetch>(packed);
  const Texture& surface = find_texture(thread, site, handle, fetch, true);
  const Texture::Level& level = surface.levels[0];
  const translate::Site& access = thread.block->site(site);
  const std::int64_t size = access.size;

  Index wanted{};
  for (unsigned axis = 0; axis < fetch.axes; ++axis) wanted[axis] = static_cast<std::int32_t>(texel->coordinates[axis]);
  const auto fail = [&](Fault::Kind kind, std::string_view cause) {
    throw fault_at(thread, site, kind,
                   concat(cause, access.writes ? " write of " : " read of ", size, " bytes at byte ", wanted[0],
                          " of row ", wanted[1], fetch.axes == 3 ? concat(" in slice ", wanted[2]) : "",
                          fetch.layered ? concat(" in layer ", texel->layer) : "", " of a surface with ",
                          level.extents[1], " rows of ", level.pitch, " bytes"));
  };
  if (wanted[0] % size != 0) fail(Fault::Kind::misaligned_address, "misaligned");
  if (level.pitch < access.size) fail(Fault::Kind::illegal_address, "out-of-bounds");
  const Index last{(static_cast<std::int64_t>(level.pitch) / size - 1) * size, level.extents[1] - 1,
                   level.extents[2] - 1};
  Index index{};
  for (unsigned axis = 0; axis < 3; ++axis) index[axis] = std::clamp<std::int64_t>(wanted[axis], 0, last[axis]);
  const Word layer = fetch.layered ? std::min(texel->layer, surface.layers - 1) : 0;
  if (fetch.outside != Fetch::Outside::clamp && (index != wanted || (fetch.layered && layer != texel->layer))) {
    if (fetch.outside == Fetch::Outside::trap) fail(Fault::Kind::illegal_address, "out-of-bounds");
    texel->channels = {};
    return;
  }
  std::byte* const memory = row_at(level, index, layer) + index[0];
  access.writes ? std::memcpy(memory, &texel->channels, size) : std::memcpy(&texel->channels, memory, size);
}

}  // namespace cupola::cpu
