// TensorMapDescriptor.
#include "cupola/tensor_map.hpp"

#include "python/core/view.hpp"
#include "python/support/raise_error.hpp"

namespace cupola::python {
namespace {

/// The names of the types that a tensor map can hold, in the order of CUtensorMapDataType.
constexpr std::string_view type_names[] = {"uint8", "uint16",  "uint32",  "int32",   "uint64",
                                           "int64", "float16", "float32", "float64", "bfloat16"};

/// TMA only moves the other types, so they travel as unsigned integers of their size.
CUtensorMapDataType data_type_of(const ItemType& item) {
  const std::string as_bits = concat("uint", 8 * item.size);
  for (const std::string_view wanted : {std::string_view(item.name ? item.name : ""), std::string_view(as_bits)}) {
    for (const std::string_view& name : type_names) {
      if (name == wanted) return static_cast<CUtensorMapDataType>(&name - type_names);
    }
  }
  throw std::invalid_argument(
      concat("Unsupported dtype for TMA: its items have ", item.size, " bytes, not 1, 2, 4 or 8"));
}

const ArrayView& device_array(nb::handle view) {
  const ArrayView& array = nb::cast<const StridedMemoryView&>(view).array;
  if (array.device.device_type == kDLCPU) throw nb::value_error("the tensor must be device-accessible");
  if (array.device.device_type == kDLCUDA && array.device.device_id != Device().id()) {
    throw std::invalid_argument(concat("the tensor is on device ", array.device.device_id, ", not on the current one"));
  }
  return array;
}

/// `data_type` is None, a value of CUtensorMapDataType, or a dtype.
TensorView to_tensor(nb::handle object, nb::handle data_type) {
  const nb::object view = StridedMemoryView::of(object);
  const ArrayView& array = device_array(view);
  if (PyLong_Check(data_type.ptr()) && data_type > nb::int_(15))
    raise_error("ArgumentError", "data_type must be a dtype or a TensorMapDataType");
  TensorView tensor{.data = array.data, .owner = keep(view)};
  tensor.data_type = PyLong_Check(data_type.ptr())
                         ? static_cast<CUtensorMapDataType>(to_unsigned(data_type, "data_type", 15))
                         : data_type_of(data_type.is_none() ? *array.item : item_type(to_dtype(data_type)));
  for (const Axis& axis : array.axes()) {
    tensor.shape.push_back(axis.extent);
    tensor.strides.push_back(axis.stride);
  }
  const auto size = static_cast<std::int64_t>(size_of(tensor.data_type));
  if (size == array.item->size) return tensor;
  // Bytes, such as a Buffer's, are read as items of `data_type` along the last axis.
  if (array.item->size != 1 || array.rank == 0 || tensor.strides.back() != 1 || tensor.shape.back() % size != 0) {
    throw std::invalid_argument(
        concat("data_type has ", size, " bytes, but the tensor's items have ", array.item->size));
  }
  tensor.shape.back() /= size;
  tensor.strides.back() = size;
  return tensor;
}

TensorMapOptions to_options(nb::handle options) {
  const auto value = [&](const char* name) { return to_int(options.attr(name), name); };
  const nb::object steps = options.attr("element_strides");
  return {steps.is_none() ? std::vector<std::int64_t>() : to_integers(steps, "element_strides"),
          static_cast<CUtensorMapInterleave>(value("interleave")), static_cast<CUtensorMapSwizzle>(value("swizzle")),
          static_cast<CUtensorMapL2promotion>(value("l2_promotion")),
          static_cast<CUtensorMapFloatOOBfill>(value("oob_fill"))};
}

void replace_address(TensorMap& self, nb::handle object) {
  TensorView tensor = to_tensor(object, nb::none());
  const TensorView& mapped = self.view();
  const auto span = [](const TensorView& view) {
    std::int64_t bytes = size_of(view.data_type);
    for (std::size_t i = 0; i < view.shape.size(); ++i) bytes += (view.shape[i] - 1) * view.strides[i];
    return bytes;
  };
  if (span(tensor) < span(mapped)) {
    throw std::invalid_argument(concat("the tensor spans ", span(tensor), " bytes, but the descriptor ", span(mapped)));
  }
  self.replace_address(tensor.data, std::move(tensor.owner));
}

}  // namespace

void bind_tensor_map(nb::module_& m) {
  static const Lazy tiled("_tensor_map", "tiled");
  static const Lazy im2col("_tensor_map", "im2col");
  static const Lazy im2col_wide("_tensor_map", "im2col_wide");
  nb::class_<TensorMap> type(
      m, "TensorMapDescriptor",
      "A tensor as the tensor memory accelerator (TMA) sees it. It keeps the memory alive, and a "
      "CUDA C++ kernel takes it as `const __grid_constant__ CUtensorMap`.",
      nb::is_weak_referenceable());
  refuse_construction(type, "use StridedMemoryView.as_tensor_map");
  type.def_prop_ro(
          "device", [](const TensorMap& self)->Typed<"Device"> { return device_object(self.device()); },
          "The device that it is for.")
      .def("replace_address", replace_address, "tensor"_a, "Point the descriptor at another array of the same layout.")
      .def("__bytes__", [](const TensorMap& self) { return bytes_object(&self.native(), sizeof(CUtensorMap)); })
      .def_prop_ro("_numba_type_", [](nb::handle) { return nb::module_::import_("cupola.types").attr("TensorMap")(); })
      .def("__repr__", [](const TensorMap& self) {
        return concat("<TensorMapDescriptor ptr=", hex(self.view().data), " shape=(", join(self.view().shape, ", "),
                      ")>");
      });
  for (const auto& [name, target] :
       {std::pair{"_from_tiled", &tiled}, {"_from_im2col", &im2col}, {"_from_im2col_wide", &im2col_wide}}) {
    type.def_static(name,
                    [target](const nb::args& args, const nb::kwargs& kwargs) { return (*target)(*args, **kwargs); });
  }
  m.def("_tiled_tensor_map", [](nb::handle view, nb::handle options) {
    return TensorMap::tiled(to_tensor(view, options.attr("data_type")), to_integers(options.attr("box_dim"), "box_dim"),
                            to_options(options));
  });
  m.def("_im2col_tensor_map", [](nb::handle view, nb::handle options, nb::handle lower, nb::handle upper,
                                 std::int64_t channels, std::int64_t pixels, int wide_mode) {
    const Im2colWindow window{
        to_integers(lower, "pixel_box_lower_corner"), to_integers(upper, "pixel_box_upper_corner"), channels, pixels,
        wide_mode < 0 ? std::nullopt : std::optional(static_cast<CUtensorMapIm2ColWideMode>(wide_mode))};
    return TensorMap::im2col(to_tensor(view, options.attr("data_type")), window, to_options(options));
  });
}

}  // namespace cupola::python
