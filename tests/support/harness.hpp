// What every test file needs: a fixture that runs one body on each device, and a few matchers.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <strida/strida.hpp>

namespace st = strida;

using st::DType;
using st::Expr;
using st::range;
using st::Shape;
using st::Tensor;
using std::int64_t;

/// The devices that the tests try: those behind plug-ins, and those with the CPU.
std::vector<std::string> accelerator_ids();
std::vector<std::string> device_ids();

/// Skips the test where the device is missing, or fails if `STRIDA_REQUIRE` lists its kind.
void find_device(const std::string& id, st::Device& device);

class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { find_device(GetParam(), device); }

  st::Options on(DType dtype = DType::Float32) const { return {.dtype = dtype, .device = device}; }
  bool on_cpu() const { return device == st::Device(); }
  /// Whether it is a GPU with a copy engine and warpgroups.
  bool on_hopper() const;
  /// For the rest of a test whose kernels are all composed of ops that other tests try.
  bool compiles_slowly() const { return device.kind() == "sycl"; }

  template <class T>
  Tensor make(const Shape& shape, const std::vector<T>& values) const {
    return st::tensor<T>(shape, values, {.device = device});
  }
  template <class T>
  Tensor list(std::initializer_list<T> values) const {
    return st::tensor<T>({values.size()}, values, {.device = device});
  }
  /// 0, 1, 2, ... in row-major order.
  Tensor counting(const Shape& shape, DType dtype = DType::Float32) const;
  /// Seeded values in [-1, 1).
  Tensor noise(const Shape& shape, unsigned seed = 1, DType dtype = DType::Float32) const;
  /// The same, with imaginary parts too if the dtype is complex.
  Tensor any_noise(const Shape& shape, unsigned seed, DType dtype) const;

  /// Seeded whole numbers in [low, high).
  Tensor whole(const Shape& shape, int64_t low, int64_t high, unsigned seed = 1,
               DType dtype = DType::Int64) const;

  st::Device device;
};

/// The same values in memory that is column-major, reversed and has gaps.
Tensor awkward(const Tensor& tensor);

/// A value's elements on the host, for the plain references.
template <class T = double>
struct Grid {
  explicit Grid(const Shape& shape) : layout(shape), values(layout.size()) {}
  explicit Grid(const Expr& x) : layout(x.shape()), values(x.to_vector<T>()) {}

  /// An axis of length 1 broadcasts.
  T& operator[](st::IntList index) {
    for (size_t i = 0; i < index.size(); ++i) index[i] = layout.shape()[i] == 1 ? 0 : index[i];
    return values[layout.offset_of(index)];
  }

  st::Layout layout;
  std::vector<T> values;
};

/// Calls `visit(index)` for each index of a shape, in row-major order.
template <class Visit>
void for_each_index_of(const Shape& shape, const Visit& visit) {
  const st::Layout layout(shape);
  for (int64_t i = 0; i < layout.size(); ++i) visit(layout.indices_of(i));
}

std::string name_of_device(const testing::TestParamInfo<std::string>& info);

/// Declares a suite whose `TEST_P`s run on every device.
#define DEVICE_SUITE(Suite)         \
  class Suite : public OnDevice {}; \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(device_ids()), name_of_device)

extern const std::vector<DType> all_dtypes;

/// Whether the elements, in row-major order, are exactly these. NaN equals NaN.
testing::AssertionResult holds(const Expr& actual, const std::vector<double>& expected);
/// The same, and with this shape.
testing::AssertionResult holds(const Expr& actual, const Shape& shape,
                               const std::vector<double>& expected);
/// Whether two values have the same shape, dtype and elements.
testing::AssertionResult same(const Expr& actual, const Expr& expected);
/// Whether each element is within `tolerance * max(1, |expected|)`.
testing::AssertionResult near(const Expr& actual, const std::vector<double>& expected,
                              double tolerance);
/// Whether the shapes are equal, and no error is over `roundings` times the precision of `actual`
/// times the largest expected element. Either may be complex.
testing::AssertionResult agrees(const Expr& actual, const Expr& expected, double roundings);

#define EXPECT_HOLDS(...) EXPECT_TRUE(holds(__VA_ARGS__))

/// Expects an error of a type whose message has some words in it.
#define EXPECT_ERROR(statement, Type, words)                                                 \
  try {                                                                                      \
    static_cast<void>(statement);                                                            \
    ADD_FAILURE() << #statement " did not throw";                                            \
  } catch (const st::Type& error) {                                                          \
    EXPECT_TRUE(std::string(error.what()).find(words) != std::string::npos) << error.what(); \
  }

/// What has happened since it was made.
class Meter {
 public:
  int64_t launches() const { return st::stats().kernels_launched - start_.kernels_launched; }
  int64_t plans() const { return st::stats().plans_made - start_.plans_made; }
  int64_t traces() const { return st::stats().traces - start_.traces; }
  /// Sources loaded, which a warm cache on disk does not hide.
  int64_t loads() const { return st::stats().kernels_loaded - start_.kernels_loaded; }
  int64_t bytes() const { return st::stats().bytes_allocated - start_.bytes_allocated; }

 private:
  st::Stats start_ = st::stats();
};

/// Sets `STRIDA_PASSES_OFF` for a scope, in which no other thread may trace.
class WithoutPasses {
 public:
  explicit WithoutPasses(const char* passes = "all") { ::setenv("STRIDA_PASSES_OFF", passes, 1); }
  WithoutPasses(const WithoutPasses&) = delete;
  WithoutPasses& operator=(const WithoutPasses&) = delete;
  ~WithoutPasses() { ::unsetenv("STRIDA_PASSES_OFF"); }
};

/// A new folder, removed at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::vector<std::string> files() const;

 private:
  std::string path_;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& bytes);
