#include "backends/codegen/emit/writer.hpp"

#include <algorithm>
#include <bit>

namespace strida::detail::codegen {

const char* type_name(DType dtype) {
  constexpr const char* names[] = {"u8",  "i8",  "i16",  "i32", "i64", "u8",  "u16", "u32",
                                   "u64", "f16", "bf16", "f32", "f64", "c64", "c128"};
  return names[static_cast<size_t>(dtype)];
}

std::string Writer::declare(const std::string& type, const std::string& name, Parameter parameter) {
  const auto known = parameters_.try_emplace(name, type, parameter).first;
  if (known->second.second.value != parameter.value) internal_error("two parameters have one name");
  return name;
}

std::string Writer::index(const std::string& name, int64_t value) {
  return declare("ix", scope.prefix + name,
                 {Parameter::Type::Fixed, index_bytes(), static_cast<uint64_t>(value)});
}

std::string Writer::buffer(int number, DType dtype, bool written, bool aliased) {
  number += scope.first_buffer;
  std::string start = declare(
      text(written ? "" : "const ", "GLOBAL ", type_name(dtype), aliased ? "*" : "* RESTRICT"),
      text("p", number), {Parameter::Type::Buffer, 8, static_cast<uint64_t>(number)});
  if (scope.steps.empty() || scope.steps[number] == 0) return start;
  return text("(", start, " + (", scope.iteration, ") * ",
              wide_number(start + "_step", scope.steps[number] / size_of(dtype)), ")");
}

std::string Writer::argument(int number, DType dtype) {
  number += scope.first_argument;
  return declare(type_name(dtype), text("number", number),
                 {Parameter::Type::Argument, size_of(dtype), static_cast<uint64_t>(number)});
}

std::string Writer::wide_number(const std::string& name, int64_t value) {
  return declare("i64", name, {Parameter::Type::Fixed, 8, static_cast<uint64_t>(value)});
}

std::string Writer::pointer(const std::string& name, int buffer, DType dtype) {
  return declare(text("GLOBAL ", type_name(dtype), "*"), name,
                 {Parameter::Type::Buffer, 8, static_cast<uint64_t>(buffer)});
}

std::string Writer::tile_map(const std::string& name, int buffer, const TileMap& map) {
  maps_[name] = map;
  return declare("const __grid_constant__ TileMap", name,
                 {Parameter::Type::Buffer, 128, static_cast<uint64_t>(buffer)});
}

size_t Writer::position_of(const std::string& name) const {
  const int bytes = parameters_.at(name).second.bytes;
  return std::ranges::count_if(parameters_, [&](const auto& other) {
    return other.second.second.bytes > bytes ||
           (other.second.second.bytes == bytes && other.first < name);
  });
}

std::string Writer::position(const std::string& index, DType dtype, const std::string& length,
                             Indexer indexer) {
  declare("GLOBAL i64*", "fault", {Parameter::Type::Fault, 8, 0});
  return text("(ix)position_of(", dtype == DType::UInt64 ? "saturate_index(" : "(i64)(", index,
              "), ", length, ", ", static_cast<int>(indexer), ", &bad)");
}

std::string Writer::failure(const std::string& matrix, const std::string& count, int reporter) {
  declare("GLOBAL i64*", "fault", {Parameter::Type::Fault, 8, 0});
  return text("bad.index = ", matrix, ", bad.length = ", count, ", bad.indexer = ", reporter, ";");
}

std::string Writer::quotient(const std::string& dividend, const std::string& name,
                             int64_t divisor) {
  const auto [magic, shift] = reciprocal_of(divisor, 8 * index_bytes());
  return text(wide_ ? "divide_u64(" : "divide_u32(", dividend, ", ", index(name + "_magic", magic),
              ", ", index(name + "_shift", shift), ")");
}

void Writer::unflatten(const std::string& position, const std::vector<size_t>& axes,
                       const Shape& extents, int64_t last_extent) {
  std::string rest = position;
  for (size_t i = axes.size(); i-- > 0;) {
    const bool in_vectors = last_extent != 0 && i + 1 == axes.size();
    const std::string coordinate = in_vectors ? "along" : text("a", axes[i]);
    if (i == 0) {
      line("const ix ", coordinate, " = ", rest, ";");
      return;
    }
    const int64_t length = in_vectors ? last_extent : extents[axes[i]];
    const std::string name = index(text(in_vectors ? "vectors" : "n", axes[i]), length);
    const std::string above = text("above", axes[i]);
    line("const ix ", above, " = ", quotient(rest, name, length), ", ", coordinate, " = ", rest,
         " - ", above, " * ", name, ";");
    rest = above;
  }
}

Launch Writer::finish(const std::string& comment, int64_t blocks, int threads) {
  std::vector<std::pair<std::string, Parameter>> declared;
  declared.reserve(parameters_.size());
  for (const auto& [name, entry] : parameters_)
    declared.emplace_back(text(entry.first, " ", name), entry.second);
  // Widest first, so that no byte of the parameter space is padding.
  std::ranges::stable_sort(declared, std::greater{},
                           [](const auto& entry) { return entry.second.bytes; });

  Launch launch{
      .source = text("// ", comment, "\n"), .parameters = {}, .blocks = blocks, .threads = threads};
  launch.source +=
      wide_ ? "typedef u64 ix;\ntypedef i64 sx;\n" : "typedef u32 ix;\ntypedef i32 sx;\n";
  launch.source += text(definitions_, heading, "(", threads, ") ", entry_name, "(");
  for (const auto& [declaration, parameter] : declared) {
    launch.source += text(launch.parameters.empty() ? "\n    " : ",\n    ", declaration);
    launch.parameters.push_back(parameter);
  }
  launch.source += parameters_.contains("fault") ? text(") {\n  BadIndex bad = {0, 0, 0};\n", body_,
                                                        "  report(fault, bad);\n}\n")
                                                 : text(") {\n", body_, "}\n");
  for (const auto& [name, map] : maps_) launch.maps.emplace_back(map).parameter = position_of(name);
  return launch;
}

Launch clearing(int buffer, DType dtype, int64_t count, const Limits& limits) {
  constexpr int each = 4;
  const int threads = std::min(256, limits.most_threads);
  Writer out(count >= (int64_t{1} << 30));
  out.unrolled("u", each, [&] {
    out.line("const ix at = ((ix)BLOCK * ", each, " + u) * ", threads, " + THREAD;");
    out.line("if (at < ", out.index("count", count), ") ", out.pointer("cleared", buffer, dtype),
             "[at] = 0;");
  });
  return out.finish("clear", ceil_div(count, int64_t{each} * threads), threads);
}

}  // namespace strida::detail::codegen
