#include "support/harness.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

namespace {

// Before any test, and for the processes that they start.
[[maybe_unused]] const int verifying = ::setenv("STRIDA_VERIFY", "1", 1);

}  // namespace

std::vector<std::string> accelerator_ids() { return {"cuda:0", "sycl:0"}; }

std::vector<std::string> device_ids() {
  std::vector<std::string> ids = accelerator_ids();
  ids.insert(ids.begin(), "cpu");
  return ids;
}

std::string name_of_device(const testing::TestParamInfo<std::string>& info) {
  return info.param.substr(0, info.param.find(':'));
}

void find_device(const std::string& id, st::Device& device) {
  try {
    device = st::Device(id);
  } catch (const st::DeviceError& error) {
    const char* required = std::getenv("STRIDA_REQUIRE");
    if (required != nullptr &&
        std::string(required).find(name_of_device({id, 0})) != std::string::npos) {
      FAIL() << error.what();
    }
    GTEST_SKIP() << error.what();
  }
}

Tensor OnDevice::counting(const Shape& shape, DType dtype) const {
  std::vector<int64_t> values(st::Layout(shape).size());
  std::iota(values.begin(), values.end(), 0);
  return st::tensor(shape, values, on(dtype));
}

Tensor OnDevice::noise(const Shape& shape, unsigned seed, DType dtype) const {
  std::mt19937 random(seed);
  std::vector<float> values(st::Layout(shape).size());
  for (float& value : values) value = static_cast<float>(random() >> 8) * 0x1p-23F - 1;
  return st::tensor(shape, values, on(dtype));
}

Tensor OnDevice::any_noise(const Shape& shape, unsigned seed, DType dtype) const {
  if (dtype < DType::Complex64) return noise(shape, seed, dtype);
  const auto part = [&](unsigned own) {
    return noise(shape, own, DType::Float64).to(st::Device());
  };
  return st::eval(part(seed) + part(seed + 1000) * std::complex<double>(0, 1), on(dtype));
}

bool OnDevice::on_hopper() const {
  return device.kind() == "cuda" &&
         std::ranges::any_of(std::array{"H100", "H20", "H800"}, [&](const char* model) {
           return device.name().find(model) != std::string::npos;
         });
}

Tensor OnDevice::whole(const Shape& shape, int64_t low, int64_t high, unsigned seed,
                       DType dtype) const {
  std::mt19937_64 random(seed);
  std::vector<int64_t> values(st::Layout(shape).size());
  for (int64_t& value : values) value = low + static_cast<int64_t>(random() % (high - low));
  return st::tensor(shape, values, on(dtype));
}

Tensor awkward(const Tensor& tensor) {
  st::Strides strides = st::Layout(tensor.shape(), st::Order::ColMajor).strides();
  for (int64_t& stride : strides) stride *= -2;
  return st::empty(st::Layout(tensor.shape(), strides),
                   {.dtype = tensor.dtype(), .device = tensor.device()})
      .assign(tensor);
}

const std::vector<DType> all_dtypes = {
    DType::Bool,     DType::Int8,    DType::Int16,   DType::Int32,     DType::Int64,
    DType::UInt8,    DType::UInt16,  DType::UInt32,  DType::UInt64,    DType::Float16,
    DType::BFloat16, DType::Float32, DType::Float64, DType::Complex64, DType::Complex128};

testing::AssertionResult near(const Expr& actual, const std::vector<double>& expected,
                              double tolerance) {
  const std::vector<double> values = actual.to_vector<double>();
  if (values.size() != expected.size()) {
    return testing::AssertionFailure()
           << "shape " << actual.shape() << " does not have " << expected.size() << " elements";
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]))) continue;
    if (std::isfinite(expected[i]) &&
        std::abs(values[i] - expected[i]) <= tolerance * std::max(1.0, std::abs(expected[i])))
      continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << values[i] << ", not " << expected[i] << ", in\n"
           << actual;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult holds(const Expr& actual, const std::vector<double>& expected) {
  return near(actual, expected, 0);
}

testing::AssertionResult holds(const Expr& actual, const Shape& shape,
                               const std::vector<double>& expected) {
  if (actual.shape() != shape)
    return testing::AssertionFailure() << "shape " << actual.shape() << " is not " << shape;
  return holds(actual, expected);
}

testing::AssertionResult same(const Expr& actual, const Expr& expected) {
  if (actual.dtype() != expected.dtype())
    return testing::AssertionFailure() << actual.dtype() << " is not " << expected.dtype();
  const Tensor got = st::eval(actual, {.device = st::Device()});
  const Tensor wanted = st::eval(expected, {.device = st::Device()});
  testing::AssertionResult result =
      holds(got.real(), wanted.shape(), wanted.real().to_vector<double>());
  if (!result || got.dtype() < DType::Complex64) return result;
  return holds(got.imag(), wanted.imag().to_vector<double>());
}

testing::AssertionResult agrees(const Expr& actual, const Expr& expected, double roundings) {
  if (actual.shape() != expected.shape())
    return testing::AssertionFailure()
           << "shape " << actual.shape() << ", not " << expected.shape();
  const auto values = [](const Expr& x) {
    return st::eval(x).to(st::Device()).to_vector<std::complex<double>>();
  };
  const auto got = values(actual);
  const auto wanted = values(expected);
  double largest = 0;
  for (const std::complex<double> value : wanted) largest = std::max(largest, std::abs(value));
  const double unit = largest * st::finfo(actual.dtype()).eps;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::abs(got[i] - wanted[i]) <= roundings * unit) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << got[i] << ", not " << wanted[i] << ": "
           << std::abs(got[i] - wanted[i]) / unit << " roundings";
  }
  return testing::AssertionSuccess();
}

TemporaryFolder::TemporaryFolder() : path_(testing::TempDir() + "strida-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> TemporaryFolder::files() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}
