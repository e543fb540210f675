// A whole program, for the tests that need a process of their own.
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iostream>
#include <random>

#include <strida/strida.hpp>

namespace st = strida;

namespace {

/// Made before the library has started, and so destroyed after most of it.
struct Global {
  Global() = default;
  Global(const Global&) = delete;
  Global& operator=(const Global&) = delete;
  ~Global() {
    if (is_set)
      std::printf("%d at exit\n",
                  st::sum(st::ones({1000}, {.dtype = st::DType::Int32})).item<int>());
  }

  st::Tensor tensor;
  bool is_set = false;
} global;

/// The process's address space, and how much of it is in memory.
struct Footprint {
  Footprint() {
    long other = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident >> other >> other >> other >> data;
    for (long* pages : {&mapped, &resident, &data}) *pages *= ::getpagesize();
  }
  long mapped = 0;
  long resident = 0;
  long data = 0;
};

/// Sets `ulimit -v` or `ulimit -d` to leave this much more room.
void limit_memory(long spare_bytes, int resource = RLIMIT_AS) {
  const Footprint now;
  const auto most =
      static_cast<rlim_t>((resource == RLIMIT_AS ? now.mapped : now.data) + spare_bytes);
  const rlimit limit = {most, most};
  ::setrlimit(resource, &limit);
}

void work_in_both_precisions(st::Device device) {
  const st::Tensor t =
      st::tensor<double>({2}, {1, 3}, {.dtype = st::DType::Float32, .device = device});
  std::printf(
      "%g\n",
      st::sum(st::softmax(t * 0.1) + st::linspace(0, 1, 2) * (st::arange(2) > 0.5)).item<double>());
  st::eval(st::astype(t, st::DType::Float64));
}

void multiply(st::Device device) {
  const st::Tensor ones = st::ones({64, 64}, {.device = device});
  std::printf("%g\n", st::matmul(ones, ones).at<double>(1, 2));
}

/// A result whose columns are dense comes from OpenBLAS on every CPU.
void print_product(const st::Shape& shape) {
  const st::Tensor ones = st::ones(shape);
  const st::Tensor product = st::empty_like(ones).transpose(-2, -1);
  product.assign(st::matmul(ones, ones));
  std::printf("%g %g\n", st::min(product).item<double>(), st::max(product).item<double>());
  std::fflush(stdout);
}

void multiply_on_many_threads(st::Device /*device*/) {
  st::set_threads(256);
  print_product({400, 400, 400});
}

void multiply_after_fork(st::Device /*device*/) {
  st::set_threads(2);
  for (const bool is_parent : {true, false}) {
    if (!is_parent && ::fork() != 0) break;
    ::alarm(60);
    print_product({1024, 1024});
    print_product({16, 300, 300});
  }
  ::wait(nullptr);
}

/// With the limit set before OpenBLAS has loaded, or after.
void multiply_in_little_room(bool is_loaded) {
  ::alarm(60);
  st::set_threads(4);
  if (is_loaded) print_product({8, 8});
  limit_memory(100 << 20);
  print_product({1024, 1024});
  print_product({100, 100});
}

/// Frees blocks of many sizes under each kind of limit, and then asks for them back.
void fill_the_pool(st::Device device) {
  const auto free_many = [] {
    for (long megabytes = 1; megabytes <= 40; ++megabytes) st::ones({megabytes << 18});
  };
  const auto kept = [&] { return static_cast<long>(st::pooled_bytes(device) >> 20); };
  st::ones({1 << 20});  // So that the threads are there already.
  st::release_memory();
  const long start = Footprint().resident;
  st::set_pool_limit(device, 1 << 30);
  free_many();
  std::printf("%s, ", kept() > 400 ? "full" : "not full");
  st::release_memory();
  std::printf("%s, ", Footprint().resident - start < 8 << 20 ? "released" : "still resident");
  st::set_pool_limit(device, std::nullopt);
  limit_memory(800 << 20, RLIMIT_DATA);
  free_many();
  std::printf("%s, ", kept() > 0 && kept() <= 100 ? "within -d" : "past -d");
  limit_memory(240 << 20);
  free_many();
  std::printf("%s\n", kept() <= 40 ? "within -v" : "past -v");
}

/// Plans that are large for their few launches.
void grow_by_concat(st::Device device) {
  const auto held = [] { return static_cast<long>(::mallinfo2().uordblks + ::mallinfo2().hblkhd); };
  const st::Tensor piece = st::ones({3}, {.device = device});
  const long start = held();
  st::Expr joined = piece;
  for (int i = 1; i <= 8000; ++i) {
    joined = st::concat({joined, piece});
    if (i % 1000 == 0) joined = st::eval(joined);
  }
  st::release_memory();
  const long megabytes = (held() - start) >> 20;
  std::printf("%g in %s\n", st::sum(joined).item<double>(),
              megabytes < 10 ? "bounds" : std::to_string(megabytes).c_str());
}

/// Fills the device, frees some blocks into the pool, and asks for one that only their room can
/// hold.
void exhaust(st::Device device) {
  const st::Options bytes = {.dtype = st::DType::UInt8, .device = device};
  const auto use = [](const st::Tensor& block) {
    return block(st::range(-2, st::none)).assign(7).at<int>(0);
  };
  use(st::empty({64}, bytes));  // So that its kernel and its threads are there already.
  long block = static_cast<long>(device.memory_bytes()) / 64;
  if (!device.is_gpu()) {
    block = 16 << 20;
    limit_memory(32 * block);
    st::set_pool_limit(device, 32 * block);
  }
  std::vector<st::Tensor> blocks;
  blocks.reserve(100);
  try {
    while (blocks.size() < 100) blocks.push_back(st::empty({block}, bytes));
  } catch (const st::OutOfMemory& error) {
    std::puts(error.what());
  }
  blocks.resize(blocks.size() - 6);
  std::printf("then %d\n", use(st::empty({4 * block}, bytes)));
}

/// Five calls a round, most of them on shapes that are new. The first third fills the pool and
/// caches.
template <int rounds>
void churn(st::Device device) {
  std::mt19937 random(1);
  const st::Tensor source = st::ones({400, 64}, {.device = device});
  const st::Tensor order = st::argsort(source(st::all_of_axis, 0));
  const st::Tensor total = st::zeros({}, {.device = device});
  long warm = 0;
  for (int round = 0; round < rounds; ++round) {
    const st::Index rows = st::range(0, 300 + random() % 100);
    const st::Tensor a = source(rows, st::range(random() % 4, 40 + random() % 24)) * round;
    const st::Tensor b = st::take(a, order(rows), 0);
    b(random() % 300) = a(0);
    const st::Tensor c = st::pad(b(0), {{0, random() % 1000}});
    total += c(random() % 30);
    if (round % 64 == 0) total.item<float>();
    if (round == rounds / 3) warm = Footprint().resident;
  }
  const long growth = Footprint().resident - warm;
  growth < 24 << 20 ? std::puts("flat") : std::printf("grew by %ld bytes\n", growth);
}

void compile_twice(st::Device /*device*/) {
  int runs = 0;
  const auto f = st::compile([&](const st::Tensor& x) {
    ++runs;
    const st::Tensor sum = st::fori_loop(
        0, 3, [](const st::Expr& i, const st::Tensor& y) { return y + i; }, x);
    return std::pair(sum, st::scan([](const st::Tensor& n,
                                      const st::Tensor& /*x*/) { return std::pair(n + 1, n); },
                                   x(0), x)
                              .second);
  });
  f(st::zeros({2}));
  const auto [sum, counts] = f(st::zeros({2}));
  std::cout << sum << " " << counts << " in " << runs << " runs and " << st::stats().traces
            << " traces" << std::endl;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) {
    const std::map<std::string, void (*)(st::Device)> jobs = {
        {"precisions", work_in_both_precisions},
        {"multiply", multiply},
        {"many-threads", multiply_on_many_threads},
        {"fork", multiply_after_fork},
        {"little-room", [](st::Device) { multiply_in_little_room(false); }},
        {"little-room-later", [](st::Device) { multiply_in_little_room(true); }},
        {"pool", fill_the_pool},
        {"concat", grow_by_concat},
        {"exhaust", exhaust},
        {"churn", churn<30'000>},
        {"long-churn", churn<200'000>},
        {"compile", compile_twice}};
    jobs.at(argv[1])(st::Device::best());
    return 0;
  }
  global.tensor = st::eval(st::arange(2000), {.device = st::Device::best()});
  st::threads();
  const auto total = st::sum(global.tensor).item<long>();
  std::printf("%ld on %s, compiled %ld\n", total, global.tensor.device().id().c_str(),
              static_cast<long>(st::stats().kernels_compiled));
  global.tensor += 0;
  global.is_set = true;
  return 0;
} catch (const st::Error& error) {
  std::puts(error.what());
  return 1;
}
