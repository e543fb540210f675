#include "core/dtypes.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <ostream>

#include "core/text.hpp"

namespace strida {

using namespace detail;

namespace {

/// Never destroyed, so that a global's destructor can still get a message.
struct RecordNames {
  std::mutex mutex;
  std::map<DType, std::string> names;
};

RecordNames& record_names() {
  static auto* const known = new RecordNames;
  return *known;
}

std::string name_of_record(DType dtype) {
  const std::lock_guard lock(record_names().mutex);
  const auto found = record_names().names.find(dtype);
  return found != record_names().names.end() ? found->second
                                             : text("of ", size_of(dtype), " bytes");
}

}  // namespace

void detail::name_record(DType dtype, std::string_view name) {
  const std::lock_guard lock(record_names().mutex);
  record_names().names.emplace(dtype, name);
}

std::string to_string(DType dtype) {
  constexpr std::array names = {"bool",     "int8",    "int16",   "int32",     "int64",
                                "uint8",    "uint16",  "uint32",  "uint64",    "float16",
                                "bfloat16", "float32", "float64", "complex64", "complex128"};
  const auto position = static_cast<std::size_t>(dtype);
  if (position < names.size()) return names[position];
  return size_of(dtype) != 0 ? "record " + name_of_record(dtype) : text("dtype ", position);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

DType result_type(DType a, DType b) {
  check_numeric("result_type", std::max(a, b));
  if (a == b) return a;
  if (a > b) std::swap(a, b);
  if (a == DType::Bool || (is_integer(a) && is_inexact(b))) return b;
  if (is_complex(b)) return complex_type(std::max(real_type(a), real_type(b)));
  if (is_floating(b)) return compute_type(b);
  if (is_signed(a) == is_signed(b)) return b;
  if (size_of(a) > size_of(b)) return a;
  return b == DType::UInt64 ? DType::Float64 : integer_type(2 * size_of(b), true);
}

void detail::refuse_record(const char* operation, DType dtype) {
  check_dtype(operation, dtype);
  fail<DTypeError>(operation, "it is not defined for ", dtype,
                   ", which can only be viewed and copied: compute on its field(&Record::member)");
}

void detail::check_dtype(const char* operation, DType dtype) {
  if (element_size(dtype) == 0) fail<DTypeError>(operation, dtype, " does not exist");
}

}  // namespace strida
