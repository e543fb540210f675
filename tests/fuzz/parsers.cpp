// Feeds libFuzzer's bytes to the file readers and to einsum. Each must give a result or its error.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include <strida/strida.hpp>

#include "support/files.hpp"

namespace st = strida;

namespace {

template <class Refusal, class Action>
void attempt(const Action& action) {
  try {
    action();
  } catch (const Refusal&) {
    // Any other exception ends the run.
  }
}

/// So that the sanitizer sees a tensor that reaches past its memory.
void read_ends(const st::Tensor& tensor) {
  if (tensor.size() == 0) return;
  const auto* bytes = static_cast<const volatile char*>(tensor.data<const void>());
  static_cast<void>(bytes[0] + bytes[tensor.size() * tensor.element_size() - 1]);
}

void read_file(const std::string& bytes) {
  static const int descriptor = ::memfd_create("input", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  if (::ftruncate(descriptor, 0) != 0 ||
      ::pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  const st::LoadOptions options = {.map = bytes.size() % 2 == 0};
  attempt<st::IoError>([&] { read_ends(st::load(path, options)); });
  attempt<st::IoError>([&] {
    for (const auto& [name, tensor] : st::load_archive(path, options)) read_ends(tensor);
  });
}

}  // namespace

/// Puts one input of each kind in the corpus, which is the last argument.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::string grid = npy(header(">i2", "(2, 3)", "True"), "abcdefghijkl");
  const std::string json =
      R"({"__metadata__":{"a":"b"},"x":{"dtype":"F16","shape":[1,2],"data_offsets":[0,4]},
                               "y":{"dtype":"BOOL","shape":[],"data_offsets":[4,5],"more":[{}]}})";
  int number = 0;
  for (const std::string& seed :
       {grid, npy(header("|b1", "(1L,)"), "a", 2), safetensors(json, "abcde"),
        zip64({{"a.npy", grid}, {"b.npy", grid, 8}}), std::string("i...j,jk,kkl->...li")}) {
    std::ofstream((*arguments)[*count - 1] + ("/seed" + std::to_string(number++))) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  read_file(bytes);
  static const std::vector<st::Tensor> operands = {st::ones({2, 1, 3}), st::ones({3, 3}),
                                                   st::ones({3, 3, 0})};
  attempt<st::ShapeError>(
      [&] { st::eval(st::einsum(bytes, std::span(operands).first(1 + size % 3))); });
  return 0;
}
