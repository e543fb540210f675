#include <strida/io.hpp>

#include <cstdio>

#include "core/text.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/shards.hpp"

namespace strida {

using namespace detail;

namespace {

enum class Format { Npy, Npz, Safetensors, Index, Unknown };

Format format_of(const File& file) {
  using namespace std::string_view_literals;
  const std::string_view head = file.head();
  if (head.empty()) throw IoError("it is empty");
  // First, since the length of its header may start like any signature.
  if (head.size() == 9 && head.ends_with("\0\0\0\0{"sv)) return Format::Safetensors;
  if (npy_magic.starts_with(head.substr(0, npy_magic.size()))) return Format::Npy;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return Format::Npz;
  const size_t first = head.find_first_not_of(" \t\r\n", head.starts_with("\xef\xbb\xbf") ? 3 : 0);
  if (head.size() == 9 && first != std::string_view::npos && head[first] == '{' &&
      head.find('\0') == std::string_view::npos)
    return Format::Index;
  if (head.size() == 9 && head.back() == '{') return Format::Safetensors;
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
    throw IoError("it holds pickled Python objects, which are not read");
  return Format::Unknown;
}

template <class Action>
auto with_file(const char* operation, const Path& path, const LoadOptions& options,
               const Action& action) {
  return reading(text(operation, ": cannot read '", path.text.c_str(), "'"), [&] {
    if (options.map && options.device != Device())
      throw IoError(text("it can be mapped only for the CPU, not for ", options.device.id()));
    return action(File(path.text));
  });
}

/// Calls `action` with the reader for the file's format.
template <class Action>
auto with_archive(const char* operation, const Path& path, const LoadOptions& options,
                  const Action& action) {
  return with_file(operation, path, options, [&](const File& file) {
    const Format format = format_of(file);
    if (format == Format::Npy) return action(RecordReader(file));
    if (format == Format::Unknown) {
      throw IoError(file.head().size() < 9 ? "it is cut short, or is not a .npz or safetensors file"
                                           : "it is not a .npz or safetensors file");
    }
    if (!file.is_regular()) throw IoError("an archive must be a regular file, not a pipe");
    if (format == Format::Index) return action(ShardReader(file, path.text));
    return format == Format::Npz ? action(NpzReader(file)) : action(SafetensorsReader(file));
  });
}

template <class Action>
auto with_npy(const char* operation, const Path& path, const LoadOptions& options,
              const Action& action) {
  return with_file(operation, path, options, [&](const File& file) {
    const Format format = format_of(file);
    if (format == Format::Npz || format == Format::Safetensors) {
      // One that is damaged is refused for that, since no other function would read it either.
      if (file.is_regular() && format == Format::Npz) static_cast<void>(NpzReader(file));
      if (file.is_regular() && format == Format::Safetensors)
        static_cast<void>(SafetensorsReader(file));
      throw IoError(text("it is a ",
                         format == Format::Npz ? "zip archive, such as .npz" : "safetensors file",
                         ", not a .npy file: use load_archive, or name a member"));
    }
    if (format == Format::Index)
      throw IoError(
          "it is JSON, not a .npy file: for an index of shards, use load_archive, or name a "
          "member");
    Input input(file, 0);
    return action(input);
  });
}

template <class Reader, class Member>
Tensor read_member(const Reader& reader, const Member& member, const LoadOptions& options) {
  return reading(text("member ", in_quotes(member.first)),
                 [&] { return reader.read(member.second, options); });
}

}  // namespace

Tensor functions::load(const Path& path, const LoadOptions& options) {
  return with_npy("load", path, options, [&](Input& input) { return read_npy(input, options); });
}

NpyInfo functions::describe_npy(const Path& path) {
  return with_npy("describe_npy", path, {},
                  [](Input& input) { return detail::describe_npy(input); });
}

Tensor functions::load(const Path& path, std::string_view name, const LoadOptions& options) {
  return with_archive("load", path, options, [&](const auto& reader) {
    constexpr int most_listed = 8;
    const auto& members = reader.members();
    if (const auto found = members.find(std::string(name)); found != members.end())
      return read_member(reader, *found, options);
    std::string others;
    int listed = 0;
    for (auto member = members.begin(); member != members.end() && listed++ < most_listed; ++member)
      others += text(listed == 1 ? ", but has " : ", ", in_quotes(member->first));
    throw IoError(text("it has no member ", in_quotes(name), others,
                       listed > most_listed ? " and more" : ""));
  });
}

Archive functions::load_archive(const Path& path, const LoadOptions& options) {
  return with_archive("load_archive", path, options, [&](const auto& reader) {
    Archive tensors;
    Metadata left_out;
    for (const auto& member : reader.members()) {
      try {
        tensors.emplace(member.first, read_member(reader, member, options));
      } catch (const NotNumbers& cause) {
        if (options.strict || left_out.size() + 1 == reader.members().size()) throw;
        left_out.emplace(member.first, cause.what());
      }
    }
    if (options.left_out != nullptr) {
      *options.left_out = std::move(left_out);
      return tensors;
    }
    for (const auto& [name, cause] : left_out)
      std::fprintf(stderr, "strida: load_archive: '%s': left out %s\n", path.text.c_str(),
                   cause.c_str());
    return tensors;
  });
}

std::vector<std::string> functions::list_archive(const Path& path) {
  return with_archive("list_archive", path, {}, [](const auto& reader) {
    std::vector<std::string> names;
    for (const auto& member : reader.members()) names.push_back(member.first);
    return names;
  });
}

Metadata functions::load_metadata(const Path& path) {
  return with_archive("load_metadata", path, {},
                      [](const auto& reader) { return reader.metadata(); });
}

}  // namespace strida
