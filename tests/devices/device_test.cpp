// Devices, transfers, threads and the life of the process.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "backends/codegen/disk_cache.hpp"
#include "support/harness.hpp"
#include "support/probe.hpp"

namespace {

DEVICE_SUITE(Devices);

TEST(DeviceNames, AreParsedAndListed) {
  const st::Device cpu("cpu");
  EXPECT_EQ(st::devices().front(), cpu);
  EXPECT_EQ(cpu.kind(), "cpu");
  EXPECT_GT(cpu.memory_bytes(), 0);
  for (const st::Device device : st::devices()) EXPECT_EQ(st::Device(device.id()), device);
  for (const char* bad : {"", "gpu", "cuda:", "cuda:-1", "cuda:0x", "cpu:1"})
    EXPECT_ERROR(st::Device(bad), DeviceError, "is not a device");
  EXPECT_ERROR(st::Device("cuda:99"), DeviceError, "cuda:99 is not available: ");
}

TEST(Settings, AreCheckedWhenTheyAreRead) {
  EXPECT_EQ(probe("STRIDA_DEVICE=abacus"),
            "STRIDA_DEVICE: 'abacus' is not a device: say cpu, cuda:N or sycl:N\nstatus 1");
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu STRIDA_THREADS=many"),
            "STRIDA_THREADS: 'many' is not a number from 0 to 1024\nstatus 1");
  EXPECT_ERROR(st::set_threads(-1), Error, "-1");
}

TEST(HostMemory, StartsOnACacheLineAtEverySize) {
  std::vector<Tensor> kept;
  for (int64_t bytes = 1; bytes < 9000; bytes += 97) {
    kept.push_back(st::full({bytes}, uint8_t{255}, {.device = st::Device()}));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(kept.back().data<void>()) % 64, 0) << bytes;
  }
}

TEST_P(Devices, TransfersKeepValuesAndOrder) {
  const Tensor host =
      counting({1500, 1700}).to(st::Device());  // Past the size of a staging buffer.
  for (const Tensor& view : {host, host.transpose(), host(range(3, 90, 2), range(9, 2, -1)),
                             host(0).broadcast_to({2, 1700})}) {
    const Tensor moved = view.to(device);
    EXPECT_EQ(moved.device(), device);
    EXPECT_EQ(moved.layout().is_contiguous(st::Order::ColMajor),
              view.layout().is_contiguous(st::Order::ColMajor));
    EXPECT_TRUE(st::all(moved.to(st::Device()) == view));
  }
  const Tensor target = st::zeros({2, 4}, on(DType::Float64));
  target(st::all_of_axis, range(1, 4, 2)).copy_from(st::tensor<int>({2}, {7, 8}));
  EXPECT_HOLDS(target, {0, 7, 0, 8, 0, 7, 0, 8});
  EXPECT_ERROR(target.copy_from(st::zeros({3})), ShapeError, "copy_from");
}

TEST_P(Devices, ToCopiesOnlyWhatDiffers) {
  const Tensor t = counting({2, 3});
  EXPECT_EQ(t.to(device).data<float>(), t.data<float>());
  EXPECT_EQ(t.flip().to({.dtype = DType::Float32}).strides(), t.flip().strides());
  EXPECT_EQ(t.to({.order = st::Order::ColMajor}).strides(), (st::Strides{1, 2}));
  EXPECT_EQ(t.transpose().copy().strides(), (st::Strides{1, 3}));
  EXPECT_NE(t.copy().data<float>(), t.data<float>());
  EXPECT_HOLDS(st::eval(t / 2).to({.dtype = DType::Int8, .device = st::Device()}),
               {0, 0, 1, 1, 2, 2});
}

TEST_P(Devices, SharedAndPinnedMemoryServeBothSides) {
  for (const st::Memory memory : {st::Memory::Shared, st::Memory::Pinned}) {
    const Tensor t = st::full({100000}, 2.0F, {.device = device, .memory = memory});
    t.data<float>()[7] = 5;
    t *= 3;
    EXPECT_EQ(t.data<float>()[7] + t.data<float>()[99999], 21);
    EXPECT_TRUE(same(t.to({.device = st::Device(), .memory = st::Memory::Pinned}).to(device), t));
  }
}

TEST_P(Devices, OutOfMemoryNamesTheSizeAndWorkGoesOn) {
  EXPECT_ERROR(st::empty({int64_t{1} << 50}, on()), OutOfMemory, "4.0 PiB");
  EXPECT_HOLDS(list<int>({1}) + 1, {2});
}

TEST_P(Devices, ManyThreadsShareInputs) {
  const Tensor shared = counting({300, 1000}, DType::Int32);
  const Expr common = shared * 2;
  const Tensor totals = st::zeros({8}, on(DType::Int64));
  std::vector<std::jthread> threads(8);
  for (int i = 0; i < 8; ++i) {
    threads[i] = std::jthread([&, i] {
      for (int round = 0; round < 20; ++round) totals(i) += st::sum(st::eval(common + i));
    });
  }
  threads.clear();
  for (int i = 0; i < 8; ++i)
    EXPECT_EQ(totals.at<int64_t>(i), 20 * shared.size() * (shared.size() - 1 + i));
}

TEST_P(Devices, ManyThreadsSortMultiplyAndScatterOnTheirOwnStreams) {
  const Tensor shared = whole({200, 200}, 0, 200, 1, DType::Float32);
  const Tensor indices = st::astype(shared, DType::Int32);
  const auto work = [&] {
    const Tensor out = st::matmul(st::sort(shared), shared);
    st::scatter_add(out, indices, st::take_along_axis(shared, indices));
    return out.to_vector<float>();
  };
  const std::vector<float> expected = work();
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const st::UseStream use{st::Stream(device)};
      for (int round = 0; round < 5; ++round) EXPECT_TRUE(work() == expected);
    });
  }
}

TEST_P(Devices, AfterForkTheCpuWorksAndAUsedGpuThrows) {
  st::set_threads(4);
  const Tensor host = noise({2000, 1000}).to(st::Device());
  const Tensor used = list<int>({1}) + 1;
  const auto expected = st::sum(host).item<float>();
  const Tensor square = host(range(0, 600), range(0, 600));
  const auto product = st::sum(st::matmul(square, square)).item<float>();
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    bool threw = false;
    try {
      used.item<int>();
    } catch (const st::DeviceError&) {
      threw = true;
    }
    ::_exit(st::sum(st::eval(host)).item<float>() == expected &&
                    st::sum(st::matmul(square, square)).item<float>() == product &&
                    threw != on_cpu()
                ? 0
                : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  st::set_threads(0);
}

TEST_P(Devices, ExitIsSafeWithGlobalTensors) {
  const std::string output = probe("STRIDA_DEVICE=" + device.id());
  EXPECT_TRUE(output.starts_with("1999000 on " + device.id()) &&
              output.ends_with("1000 at exit\nstatus 0"))
      << output;
}

class Accelerators : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, Accelerators, testing::ValuesIn(accelerator_ids()), name_of_device);

TEST_P(Accelerators, NeverMixWithAnotherDevice) {
  const Tensor here = st::ones({2});
  const Tensor there = st::ones({2}, on());
  EXPECT_ERROR(here + there, DeviceError, "add: operands are on cpu and " + device.id());
  EXPECT_ERROR(here(0) * there, DeviceError, "multiply");
  EXPECT_ERROR(st::concat({here, there}), DeviceError, "concat");
  EXPECT_ERROR(here.assign(there), DeviceError, "copy_from");
  EXPECT_ERROR(st::assign({{here, 0}, {there, 0}}), DeviceError, "assign");
}

TEST_P(Accelerators, ShareOneKernelCacheAmongProcesses) {
  const TemporaryFolder cache;
  const std::string settings = "STRIDA_DEVICE=" + device.id() + " STRIDA_CACHE_DIR=";
  const auto expect_run = [&](const std::string& folder, const std::string& compiled) {
    const std::string output = probe(settings + folder);
    EXPECT_TRUE(output.starts_with("1999000 on " + device.id() + compiled) &&
                output.ends_with("status 0"))
        << output;
  };
  std::vector<std::jthread> racers(8);
  for (std::jthread& racer : racers) racer = std::jthread(expect_run, cache.path(), "");
  racers.clear();
  expect_run(cache.path(), ", compiled 0");
  for (const std::string& entry : cache.files()) std::filesystem::resize_file(cache / entry, 1000);
  expect_run(cache.path(), ", compiled 2");
  expect_run(cache.path(), ", compiled 0");
  expect_run("/proc/no-cache-here", ", compiled 2");
}

class Sycl : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, Sycl, testing::Values("sycl:0"), name_of_device);

TEST_P(Sycl, WithoutFloat64OtherWorkRunsAndFloat64IsRefused) {
  for (const std::string way : {"no-fp64", "no-fp64,source"}) {
    const std::string output = probe("STRIDA_DEVICE=sycl STRIDA_SYCL=" + way, "precisions");
    EXPECT_TRUE(output.starts_with("2\nevaluate: sycl:0")) << output;
    EXPECT_NE(output.find("has no float64"), std::string::npos) << output;
  }
}

TEST_P(Sycl, AnUnknownSettingIsNamed) {
  const std::string output = probe("STRIDA_DEVICE=sycl STRIDA_SYCL=source,fast");
  EXPECT_NE(output.find("'fast' is not one of"), std::string::npos) << output;
}

TEST_P(Sycl, IsNotLoadedByAProgramThatNeverAsksForIt) {
  const TemporaryFolder folder;
  const auto loads_sycl = [&](const std::string& id) {
    probe("LD_DEBUG=files LD_DEBUG_OUTPUT=" + folder / id + " STRIDA_DEVICE=" + id);
    return std::ranges::any_of(folder.files(), [&](const std::string& log) {
      return read_file(folder / log).find("libsycl") != std::string::npos;
    });
  };
  EXPECT_FALSE(loads_sycl("cpu"));
  EXPECT_TRUE(loads_sycl("sycl"));
}

TEST(KernelCache, GivesBackOnlyAWholeEntryForTheSameKey) {
  using st::detail::codegen::read_cached;
  const TemporaryFolder cache;
  const char* setting = std::getenv("STRIDA_CACHE_DIR");
  const std::string previous = setting == nullptr ? "" : setting;
  ::setenv("STRIDA_CACHE_DIR", cache.path().c_str(), 1);
  st::detail::codegen::write_cached("key", "binary\n");
  EXPECT_EQ(read_cached("key"), "binary\n");
  EXPECT_EQ(read_cached("other key"), std::nullopt);
  const std::string path = cache / cache.files().at(0);
  const std::string whole = read_file(path);
  for (size_t i = 0; i < whole.size(); ++i) {
    for (const std::string& damaged : {whole.substr(0, i), std::string(whole).replace(i, 1, "#")}) {
      write_file(path, damaged);
      EXPECT_EQ(read_cached("key"), std::nullopt) << damaged;
    }
  }
  ::setenv("STRIDA_CACHE_DIR", previous.c_str(), 1);
}

}  // namespace
