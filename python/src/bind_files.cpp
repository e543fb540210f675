#include <nanobind/stl/map.h>

#include "bindings.hpp"

namespace strida::python {
namespace {

/// A file's name, as the bytes that the system has for it.
struct PathLike {
  static constexpr auto name = nb::detail::const_name("str | os.PathLike[str]");
  static bool accepts(nb::handle object) {
    return nb::isinstance<nb::str>(object) || nb::hasattr(object, "__fspath__");
  }

  std::string get() const {
    PyObject* encoded = nullptr;
    if (PyUnicode_FSConverter(object.ptr(), &encoded) == 0) throw nb::python_error();
    return nb::steal<nb::bytes>(encoded).c_str();
  }

  nb::object object;
};

/// Calls `work(name)` without the GIL.
template <class Work>
auto with_file(const PathLike& path, const Work& work) {
  const std::string name = path.get();
  return without_gil([&] { return work(name); });
}

LoadOptions load_options(const MaybeDevice& device, bool map) {
  return {.device = given(device).value_or(map ? Device() : default_device()), .map = map};
}

Array load_one(const PathLike& path, const std::optional<std::string>& name,
               const MaybeDevice& device, bool map) {
  const LoadOptions options = load_options(device, map);
  return with_file(path, [&](const auto& file) {
    return name ? load(file, *name, options) : load(file, options);
  });
}

std::map<std::string, Array> load_all(const PathLike& path, const MaybeDevice& device, bool map,
                                      bool strict) {
  Metadata left_out;
  LoadOptions options = load_options(device, map);
  options.strict = strict;
  options.left_out = &left_out;
  const Archive archive =
      with_file(path, [&](const auto& file) { return load_archive(file, options); });
  for (const auto& [name, cause] : left_out) {
    if (PyErr_WarnFormat(PyExc_UserWarning, 1, "load_archive: left out %s", cause.c_str()) != 0)
      throw nb::python_error();
  }
  return {archive.begin(), archive.end()};
}

void save_all(const PathLike& path, const std::map<std::string, Value>& tensors,
              const std::optional<std::string>& format, bool compress,
              const std::optional<Metadata>& metadata) {
  SaveOptions options = {.compress = compress, .metadata = metadata.value_or(Metadata())};
  if (format)
    options.format = choose<ArchiveFormat>("save_archive", *format, {"npz", "safetensors"});
  Archive archive;
  for (const auto& [name, value] : tensors) archive[name] = value.array().tensor();
  with_file(path, [&](const auto& file) { save_archive(file, archive, options); });
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("load", &load_one, "path"_a, "name"_a = nb::none(), nb::kw_only(),
             "device"_a = nb::none(), "map"_a = false,
             "Reads a .npy file, or one named tensor of what `load_archive` reads.\n\n"
             "With `map`, it gives a read-only tensor over the file itself where it can.");
  module.def(
      "load_archive", &load_all, "path"_a, nb::kw_only(), "device"_a = nb::none(), "map"_a = false,
      "strict"_a = false,
      "Reads all the tensors of a .npz, a safetensors file or the index of its shards, or the "
      "fields of a .npy of records.\n\n"
      "It warns of each member that is not numbers and leaves it out, or with `strict`, raises.");
  module.def(
      "list_archive", [](const PathLike& path) { return with_file(path, list_archive); }, "path"_a,
      "The names in an archive, without their data.");
  module.def(
      "load_metadata", [](const PathLike& path) { return with_file(path, load_metadata); },
      "path"_a, "The text that a safetensors file carries.");
  module.def(
      "save",
      [](const PathLike& path, const Value& x) {
        const Tensor tensor = x.array().tensor();
        with_file(path, [&](const auto& file) { save(file, tensor); });
      },
      "path"_a, "x"_a, "Writes a .npy file. A failure leaves the old file whole.");
  module.def("save_archive", &save_all, "path"_a, "tensors"_a, nb::kw_only(),
             "format"_a = nb::none(), "compress"_a = false, "metadata"_a = nb::none(),
             "Writes tensors by name. A failure leaves the old file whole.\n\n"
             "The format is 'npz' or 'safetensors': by default the second if the path ends so.");
}

}  // namespace strida::python
