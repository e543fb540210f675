#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <strida/strida.hpp>

#include "core/atomic_file.hpp"
#include "core/dtypes.hpp"
#include "core/layouts.hpp"
#include "core/text.hpp"
#include "io/npy_header.hpp"

namespace strida {

using namespace detail;

namespace {

/// A header of the highest rank takes under a kilobyte. The rest is room for padding.
constexpr size_t longest_header = size_t{1} << 20;
/// A view that must be gathered, or brought from a device, is saved in pieces of about this size.
constexpr int64_t piece_bytes = int64_t{64} << 20;

/// A file being read. Its errors give the cause alone.
class Input {
 public:
  explicit Input(const std::string& path) {
    if (path.find('\0') != std::string::npos) throw IoError("its name holds a null character");
    file_.reset(std::fopen(path.c_str(), "rbe"));
    struct stat facts {};
    if (!file_ || ::fstat(::fileno(file_.get()), &facts) != 0) fail_with_errno();
    if (S_ISDIR(facts.st_mode)) throw IoError("it is a folder");
    if (S_ISREG(facts.st_mode)) left_ = facts.st_size;  // A pipe's size is not known.
  }

  /// Gives how many bytes there were.
  size_t read_some(void* out, size_t size) {
    const size_t count = std::fread(out, 1, size, file_.get());
    if (std::ferror(file_.get()) != 0) fail_with_errno();
    left_ -= static_cast<int64_t>(count);
    return count;
  }

  void read(void* out, size_t size, const char* what) {
    require(static_cast<int64_t>(size), what);
    if (const size_t count = read_some(out, size); count < size) {
      left_ = static_cast<int64_t>(count);
      require(static_cast<int64_t>(size), what);
    }
  }

  void require(int64_t size, const char* what) const {
    if (size <= left_) return;
    throw IoError(
        text("it is cut short: its ", what, " needs ", size, " bytes, and ", left_, " are left"));
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] static void fail_with_errno() {
    throw IoError(std::generic_category().message(errno));
  }

  std::unique_ptr<std::FILE, Closer> file_;
  int64_t left_ = INT64_MAX;
};

NpyHeader read_header(Input& input) {
  std::string magic(npy_magic.size(), '\0');
  magic.resize(input.read_some(magic.data(), magic.size()));
  if (magic.empty()) throw IoError("it is empty");
  if (magic.starts_with("PK")) throw IoError("it is a zip archive, such as .npz, not a .npy file");
  if (!npy_magic.starts_with(magic)) throw IoError("it is not a .npy file: its signature is wrong");

  std::array<unsigned char, 2> version{};
  input.read(version.data(), version.size(), "version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw IoError(
        text("it is of version ", +version[0], ".", +version[1], ", not 1.0, 2.0 or 3.0"));
  }
  std::array<unsigned char, 4> digits{};
  input.read(digits.data(), version[0] == 1 ? 2 : 4, "header's length");
  size_t length = 0;
  for (size_t i = digits.size(); i-- > 0;) length = length << 8 | digits[i];
  if (length > longest_header) {
    throw IoError(text("its header of ", length, " bytes is over the limit of ", longest_header));
  }
  std::string dictionary(length, '\0');
  input.read(dictionary.data(), length, "header");
  return parse_npy_header(dictionary);
}

Tensor read_tensor(Input& input) {
  const NpyHeader header = read_header(input);
  const Layout layout(header.shape, header.order);
  const int64_t bytes = layout.size() * size_of(header.dtype);
  input.require(bytes, "data");
  Tensor tensor = empty(layout, {.dtype = header.dtype});
  if (bytes == 0) return tensor;
  auto* data = static_cast<unsigned char*>(tensor.data<void>());
  input.read(data, bytes, "data");
  if (header.swap_bytes) {
    const int word = size_of(real_type(header.dtype));
    for (int64_t i = 0; i < bytes; i += word) std::reverse(data + i, data + i + word);
  }
  if (header.dtype == DType::Bool) {  // NumPy takes any byte but 0 as true.
    std::replace_if(
        data, data + bytes, [](unsigned char byte) { return byte > 1; }, 1);
  }
  return tensor;
}

void write_row_major(AtomicFile& file, const Tensor& tensor) {
  const int64_t bytes = tensor.size() * size_of(tensor.dtype());
  if (bytes == 0) return;
  if (bytes <= piece_bytes || (tensor.device() == Device() && tensor.layout().is_contiguous())) {
    file.write(tensor.to({.device = Device(), .order = Order::RowMajor}).data<const void>(), bytes);
    return;
  }
  const int64_t rows = tensor.shape()[0];
  const int64_t step = std::max<int64_t>(piece_bytes / (bytes / rows), 1);
  for (int64_t row = 0; row < rows; row += step) {
    write_row_major(file, step == 1 ? tensor(row) : tensor(range(row, row + step)));
  }
}

}  // namespace

Tensor functions::load(const Path& path) {
  try {
    Input input(path.text);
    return read_tensor(input);
  } catch (const IoError& cause) {
    fail<IoError>("load", "cannot read '", path.text.c_str(), "': ", cause.what());
  } catch (const ShapeError& cause) {
    fail<IoError>("load", "cannot read '", path.text, "': its shape is refused by ", cause.what());
  }
}

void functions::save(const Path& path, const Tensor& tensor) {
  check_numeric("save", tensor.dtype());
  if (tensor.dtype() == DType::BFloat16) {
    fail<IoError>("save", "cannot write '", path.text,
                  "': .npy has no bfloat16, so convert to float32 first");
  }
  const Order order = order_of(tensor.layout());
  const std::string header =
      format_npy_header({.dtype = tensor.dtype(), .order = order, .shape = tensor.shape()});
  AtomicFile file("save", path.text);
  file.write(header.data(), header.size());
  write_row_major(file, order == Order::ColMajor ? tensor.transpose() : tensor);
  file.commit(true);
}

}  // namespace strida
