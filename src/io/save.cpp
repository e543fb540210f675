#include <strida/io.hpp>

#include <algorithm>

#include "core/dtypes.hpp"
#include "core/text.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/safetensors.hpp"

namespace strida {

using namespace detail;

namespace {

constexpr const char* no_bfloat16 =
    ".npy has no bfloat16, so convert to float32 first, or use safetensors";

/// Why a format cannot hold a tensor under a name; null if it can.
const char* objection(ArchiveFormat format, const std::string& name, DType dtype) {
  constexpr size_t longest_zip_name = 65535 - 4;
  if (!is_utf8(name)) return "its name is not UTF-8";
  if (format == ArchiveFormat::Safetensors) {
    if (name == metadata_key) return "safetensors keeps that name for itself";
    return dtype == DType::Complex128 ? "safetensors has no complex128, so use .npz" : nullptr;
  }
  if (name.size() > longest_zip_name) return "its name is too long for a zip archive";
  if (name.starts_with("__MACOSX/")) return "readers of zip archives skip that folder";
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' '; }))
    return "its name holds a control character";
  return dtype == DType::BFloat16 ? no_bfloat16 : nullptr;
}

}  // namespace

std::string functions::npy_header(DType dtype, const Shape& shape, Order order) {
  check_dtype("npy_header", dtype);
  check_numeric("npy_header", dtype);
  if (dtype == DType::BFloat16) fail<DTypeError>("npy_header", no_bfloat16);
  return format_npy_header({.dtype = dtype, .order = order, .shape = Layout(shape).shape()});
}

void functions::save(const Path& path, const Tensor& tensor) {
  check_numeric("save", tensor.dtype());
  AtomicFile file("save", path.text);
  if (tensor.dtype() == DType::BFloat16) file.fail_with(no_bfloat16);
  const NpyContents contents(tensor);
  file.write(contents.header.data(), contents.header.size());
  write_elements(file, contents.elements);
  file.commit(true);
}

void functions::save_archive(const Path& path, const Archive& tensors, const SaveOptions& options) {
  const ArchiveFormat format = options.format.value_or(
      path.text.ends_with(".safetensors") ? ArchiveFormat::Safetensors : ArchiveFormat::Npz);
  AtomicFile file("save_archive", path.text);
  for (const auto& [name, tensor] : tensors) {
    check_numeric("save_archive", tensor.dtype());
    if (const char* cause = objection(format, name, tensor.dtype()))
      file.fail_with(text("member ", in_quotes(name), ": ", cause));
  }
  if (format == ArchiveFormat::Npz) {
    if (!options.metadata.empty()) file.fail_with(".npz has no metadata, so use safetensors");
    write_npz(file, tensors, options.compress);
  } else {
    if (options.compress) file.fail_with("safetensors has no compression, so use .npz");
    for (const auto& [key, value] : options.metadata) {
      if (!is_utf8(key) || !is_utf8(value))
        file.fail_with(text("the metadata under ", in_quotes(key), " is not UTF-8"));
    }
    write_safetensors(file, tensors, options.metadata);
  }
  file.commit(true);
}

}  // namespace strida
