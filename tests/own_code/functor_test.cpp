// <strida/kernel.hpp>, built once by each compiler and run on the devices that it builds for.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include <strida/kernel.hpp>

#include "support/harness.hpp"

// nvcc wants a marked lambda to be in a function that it can name, so none is in a test's own body.
namespace functors {

struct Particle {
  float position[3];
  int id;
  std::int16_t charge;
};

struct Mix {
  template <class A, class B, class C>
  STRIDA_HOST_DEVICE int operator()(A a, B b, C c) const {
    return static_cast<int>(a) * 3 - static_cast<int>(b) + static_cast<int>(c);
  }
};

struct Divide {
  STRIDA_HOST_DEVICE int operator()(int a, int b) const { return a / b; }
};

struct Digits {
  template <class... I>
  STRIDA_HOST_DEVICE int operator()(I... indices) const {
    int number = 1;
    ((number = number * 100 + static_cast<int>(indices)), ...);
    return number;
  }
};

void add_positions(const Tensor& t) {
  const auto span = t.span<int, 3>();
  st::for_each_index<3>(
      t.device(), t.shape(), [=] STRIDA_HOST_DEVICE(int64_t i, int64_t j, int64_t k) {
        span(i, j, k) += static_cast<int>((i * span.extent(1) + j) * span.extent(2) + k);
      });
}

void shift_checked(const Tensor& from, const Tensor& to, int read_by, int write_by) {
  const auto in = from.span<const int, 1>();
  const auto out = to.span<int, 1>();
  st::for_each_index<1>(to.device(), to.shape(), [=] STRIDA_HOST_DEVICE(int64_t i) {
    out.at(i + write_by) = in.at({i + read_by});
  });
}

void advance(const Tensor& to, const Tensor& from, const Tensor& speed) {
  const auto move = [] STRIDA_HOST_DEVICE(Particle particle, st::half by, float time) {
    particle.position[1] += by * time;
    return particle;
  };
  st::transform<Particle, Particle, st::half, float>(to, move, from, speed, 2);
}

void increment(const Tensor& t) {
  st::transform<std::uint8_t, std::uint8_t>(
      t, [] STRIDA_HOST_DEVICE(std::uint8_t x) { return x + 1; }, t);
}

void number_in_millions(const Tensor& t) {
  st::generate<std::uint8_t, 2>(
      t, [] STRIDA_HOST_DEVICE(int64_t i, int64_t j) { return i + (j >> 24); });
}

/// Every kind of functor, between ordinary statements.
Tensor mix_in_turn(const Tensor& x, st::Span<int, 1> calls) {
  const Tensor digits = st::empty_like(x);
  st::generate<int, 2>(digits, Digits{});
  x += 1;
  st::transform<int, int, int, int>(x, Mix{}, x.flip(), digits, 5);
  st::for_each_index<1>(x.device(), {1}, [=] STRIDA_HOST_DEVICE(int64_t i) { ++calls(i); });
  st::generate<int, 1>(x(0), Digits{});
  return x - digits;
}

}  // namespace functors

namespace {

using functors::Digits;
using functors::Mix;
using functors::Particle;

const std::string built_for = st::detail::compiled_for;

class Functors : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, Functors, testing::ValuesIn(std::set<std::string>{"cpu", built_for}),
                         name_of_device);

TEST_P(Functors, AreReplayedOnEachCallsTensors) {
  const Tensor calls = list<int>({0});
  const auto span = calls.device_span<int, 1>();
  const auto f = st::compile([&](const Tensor& x) { return functors::mix_in_turn(x, span); });
  std::vector<Tensor> kept;
  for (unsigned seed = 0; seed < 7; ++seed) {
    const Tensor x = kept.emplace_back(whole({90, 70}, 0, 99, seed, DType::Int32)),
                 plain = x.copy();
    EXPECT_TRUE(same(kept.emplace_back(f(x)), functors::mix_in_turn(plain, span)));
    EXPECT_TRUE(same(x, plain));
  }
  EXPECT_HOLDS(calls, {14});
}

TEST(TracedFunctors, AreRefusedIfTheyHoldAReference) {
  const auto f = st::compile([](const Tensor& x) {
    int gone = 1;
    x += 1;
    st::generate<float, 1>(x, st::on_host([&](int64_t /*i*/) { return gone; }));
  });
  const Tensor x = st::zeros({1});
  EXPECT_ERROR(f(x), TraceError, "capture by value");
  EXPECT_HOLDS(x, {0});
}

TEST_P(Functors, EveryIndexIsVisitedOnce) {
  for (const Shape& shape :
       std::vector<Shape>{{1, 1, 1}, {2, 3, 5}, {7, 1, 1500}, {300, 41, 3}, {4, 0, 2}}) {
    const Tensor t = st::zeros(shape, on(DType::Int32));
    functors::add_positions(t);
    EXPECT_TRUE(same(t, counting(shape, DType::Int32)));
  }
  EXPECT_ERROR(st::for_each_index<2>(device, {3}, Digits()), ShapeError, "has rank 1, not 2");
  EXPECT_ERROR(st::for_each_index<2>(device, {3, -1}, Digits()), ShapeError, "negative");
}

TEST_P(Functors, GenerateFillsAnyViewFromItsIndices) {
  const Expr expected = st::astype(
      10000 + 100 * st::arange(30)(st::all_of_axis, st::newaxis) + st::arange(45), DType::Int32);
  const Tensor whole = st::zeros({90, 90}, on(DType::Int32));
  for (const Tensor& view :
       {whole(range(0, 30), range(0, 45)), whole(range(45, 90), range(89, 29, -2)).transpose()}) {
    const Expr stale = view + 1;
    st::generate<int, 2>(view, Digits());
    EXPECT_TRUE(same(view, expected));
    EXPECT_ERROR(st::eval(stale), Error, "overwritten");
  }
  st::generate<int, 0>(whole(40, 1), Digits());
  EXPECT_EQ(st::count_nonzero(whole).item<int>(), 2 * 30 * 45 + 1);
  EXPECT_ERROR((st::generate<float, 2>(whole, Digits())), DTypeError, "int32, not float32");
  EXPECT_ERROR((st::generate<int, 0>(whole, Digits())), ShapeError, "rank 2, not 0");
  EXPECT_ERROR((st::generate<int, 2>(whole(0).broadcast_to({2, 90}), Digits())), Error, "overlap");
}

/// A seeded view of a shape: permuted, stepped, reversed and offset, inside a larger tensor.
Tensor odd_view(std::mt19937& random, const Shape& shape, const st::Options& options,
                Tensor* whole = nullptr) {
  st::Axes order;
  for (size_t axis = 0; axis < shape.size(); ++axis) order.push_back(static_cast<int64_t>(axis));
  if (random() % 3 == 0) std::shuffle(order.begin(), order.end(), random);
  st::Strides strides = shape;
  int64_t stride = random() % 6 == 0 ? 2 : 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[order[i]] = random() % 8 == 0 ? -stride : stride;
    stride = stride * shape[order[i]] + (random() % 5 == 0 ? 1 : 0);
  }
  Tensor view =
      st::zeros(st::Layout(shape, strides, random() % 3 == 0 ? random() % 9 : 0), options);
  view.assign(st::reshape(st::arange(view.size()) * 7 % 101 + 1, shape));
  if (whole != nullptr) *whole = view.as_strided(Shape{view.layout().extent()});
  return view;
}

TEST_P(Functors, TransformTakesAnyMixOfLayoutsAndNumbers) {
  std::mt19937 random(5);
  const std::vector<Shape> shapes = {{},
                                     {1},
                                     {5},
                                     {70001},
                                     {64, 128},
                                     {131, 67},
                                     {3, 9000},
                                     {5000, 3},
                                     {9, 32, 40},
                                     {3, 4, 5, 6, 7},
                                     {2, 3, 2, 2, 3, 2, 2, 2, 2, 2}};
  for (int round = 0; round < 66; ++round) {
    const Shape& shape = shapes[round % shapes.size()];
    Shape thin = shape;
    for (int64_t& length : thin) length = random() % 3 == 0 ? 1 : length;
    // Made on the host, so that a device compiles nothing for them.
    const auto moved = [&](const Tensor& view) {
      const Shape all = {view.layout().offset() + view.layout().extent() + 9};
      const Tensor storage = st::zeros(all, {.dtype = view.dtype()});
      storage.as_strided(view.layout()).assign(view);
      return storage.to(device);
    };
    const Tensor a = odd_view(random, shape, {.dtype = DType::Float32});
    const Tensor b = odd_view(random, thin, {.dtype = DType::UInt8});
    const Tensor c = odd_view(random, shape, {.dtype = DType::Int32});
    const Tensor storage = moved(c);
    const Tensor expected = storage.to(st::Device()).copy();
    expected.as_strided(c.layout()).assign(st::astype(a * 3 - b + 4, DType::Int32));
    st::transform<int, float, std::uint8_t, std::int16_t>(storage.as_strided(c.layout()), Mix(),
                                                          moved(a).as_strided(a.layout()),
                                                          moved(b).as_strided(b.layout()), 4);
    ASSERT_EQ(storage.to_vector<int>(), expected.to_vector<int>())
        << a.layout() << b.layout() << c.layout();
  }
}

TEST_P(Functors, TransformReadsAllBeforeItWrites) {
  const Tensor t = counting({200, 200}, DType::Int32);
  const Tensor expected = (t * 3 - t.transpose() + t(0)) * 2 + 1;
  st::transform<int, int, int, int>(t, Mix(), t, t.transpose(), t(0));
  const Meter meter;
  st::transform<int, int, int, int>(t, Mix(), t, t, 1);
  EXPECT_EQ(meter.bytes(), 0);
  EXPECT_TRUE(same(t, expected));
}

TEST_P(Functors, TransformCallsTheFunctorOnlyOnElementsThatExist) {
  const Tensor out = st::zeros({9, 8}, on(DType::Int32));
  st::transform<int, int, int>(out(st::ellipsis, range(0, 7)), functors::Divide(), 840,
                               counting({7}, DType::Int32) + 1);
  EXPECT_HOLDS(out(8), {840, 420, 280, 210, 168, 140, 120, 0});
}

TEST_P(Functors, TransformGivesTrueForAnyByteButZero) {
  const Tensor bytes = counting({30, 256}, DType::UInt8);
  const Tensor flags = st::wrap(bytes.data<void>(), DType::Bool, bytes.shape(), device);
  for (const Tensor& given : {flags, flags.transpose(), flags(0, range(1, 9))}) {
    const Tensor out = st::empty(given.shape(), on(DType::Int32));
    st::transform<int, bool, int>(out, functors::Divide(), given, 1);
    EXPECT_TRUE(same(out, st::astype(given, DType::Int32)));
  }
}

TEST_P(Functors, TransformTakesRecordsAndHalves) {
  const Tensor from = st::zeros<Particle>({70, 90}, {.device = device});
  from.field(&Particle::id).assign(counting({70, 90}, DType::Int32));
  const Tensor to = st::zeros<Particle>({90, 70}, {.device = device});
  functors::advance(to, from.transpose(), counting({70}, DType::Float16));
  EXPECT_TRUE(same(to.field(&Particle::id), from.field(&Particle::id).transpose()));
  EXPECT_HOLDS(to.field(&Particle::position)(89, 69), {0, 138, 0});
}

TEST_P(Functors, TransformChecksBeforeItWrites) {
  const Tensor t = st::ones({4}, on(DType::Int32));
  const auto run = [&](const auto& x) { st::transform<int, int, int, int>(t, Mix(), t, t, x); };
  EXPECT_ERROR(run(st::ones({4}, on())), DTypeError, "input 2 has elements of float32, not int32");
  EXPECT_ERROR(run(st::ones({3}, on(DType::Int32))), ShapeError, "does not broadcast to (4,)");
  EXPECT_ERROR(run(0.5), DTypeError, "lose information");
  EXPECT_ERROR(run(int64_t{1} << 40), DTypeError, "cannot hold");
  EXPECT_ERROR((st::transform<int, int, int, int>(t, Mix(), t, t, t, -1)), Error,
               "thread count -1");
  EXPECT_ERROR((st::transform<int, int, int, int>(t.broadcast_to({2, 4}), Mix(), t, t, t)), Error,
               "overlap");
  if (!on_cpu()) {
    EXPECT_ERROR(run(t.to(st::Device())), DeviceError, "input 2 is on cpu");
  }
  EXPECT_HOLDS(t, {1, 1, 1, 1});
}

TEST_P(Functors, ABadIndexInAtThrowsByTheNextWaitAndWorkGoesOn) {
  const Tensor from = counting({8}, DType::Int32);
  const Tensor storage = st::zeros({9}, on(DType::Int32));
  for (const int read_by : {0, 1}) {
    EXPECT_ERROR((functors::shift_checked(from, storage(range(0, 8)), read_by, 1 - read_by),
                  device.synchronize()),
                 IndexError, "index 8 is out of range");
  }
  functors::shift_checked(from, storage(range(0, 8)), 0, 0);
  EXPECT_HOLDS(storage, {0, 1, 2, 3, 4, 5, 6, 7, 0});
}

TEST_P(Functors, RunOnTheCurrentStreamInOrderWithOthers) {
  const Tensor t = st::zeros({1, 1000, 1000}, on(DType::Int32));
  for (int round = 0; round < 6; ++round) {
    const st::UseStream use{st::Stream(device)};
    functors::add_positions(t);
    const st::UseStream other{st::Stream(device)};
    st::transform<int, int, int, int>(t, Mix(), 0, -1, t);
  }
  EXPECT_EQ(t.at<int>(0, 999, 999), 6 * 1000000);
}

TEST_P(Functors, LargeTensorsAreSplitPastThirtyTwoBits) {
  const Tensor t = st::empty({2, (int64_t{1} << 31) + 5}, on(DType::UInt8));
  functors::number_in_millions(t);
  functors::increment(t);
  functors::increment(t(st::all_of_axis, range(st::none, st::none, -(1 << 30))));
  EXPECT_HOLDS(t(st::all_of_axis, range(-2, st::none)).to(st::Device()), {129, 130, 130, 131});
  EXPECT_HOLDS(t(1, range(3, 6)).to(st::Device()), {2, 3, 2});
}

TEST(HostFunctors, OneThreadIsTheCallerInRowMajorOrder) {
  std::vector<int64_t> seen;
  st::for_each_index<2>(st::Device(), {2, 3},
                        st::on_host([&](int64_t i, int64_t j) { seen.push_back(10 * i + j); }), 1);
  EXPECT_EQ(seen, (std::vector<int64_t>{0, 1, 2, 10, 11, 12}));
}

TEST(HostFunctors, UseAsManyThreadsAsTheyAreGiven) {
  for (const size_t wanted : {1, 3}) {
    std::mutex mutex;
    std::set<std::thread::id> ids;
    const auto meet = [&](int x) {  // No call ends before all the threads have made one.
      for (;; std::this_thread::yield()) {
        const std::lock_guard lock(mutex);
        ids.insert(std::this_thread::get_id());
        if (ids.size() >= wanted) return x;
      }
    };
    const Tensor t = st::zeros({100000}, {.dtype = DType::Int32});
    st::transform<int, int>(t, st::on_host(meet), t, wanted);
    EXPECT_EQ(ids.size(), wanted);
  }
}

TEST(HostFunctors, AnExceptionReachesTheCaller) {
  const Tensor t = st::eval(st::arange(300000), {.dtype = DType::Int32});
  const auto picky =
      st::on_host([](int64_t x) { return x != 250000 ? 0 : throw std::domain_error("no"); });
  EXPECT_THROW(st::for_each_index<1>(st::Device(), t.shape(), picky, 4), std::domain_error);
  EXPECT_THROW((st::transform<int, int>(t.copy(), picky, t, 4)), std::domain_error);
  EXPECT_EQ(st::max(t).item<int>(), 299999);
}

TEST(HostFunctors, MayCallStrida) {
  const Tensor table = st::eval(st::arange(3000), {.dtype = DType::Int32});
  const Tensor out = st::zeros({5}, {.dtype = DType::Int32});
  const auto total = [&](int count) {
    return st::sum(table(range(0, 100 * count)).flip() * 2 + 1).item<int>();
  };
  st::transform<int, int>(out, st::on_host(total), table(range(9, 0, -2)));
  EXPECT_HOLDS(out, {810000, 490000, 250000, 90000, 10000});
}

class OtherDevices : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, OtherDevices, testing::ValuesIn(accelerator_ids()), name_of_device);

TEST_P(OtherDevices, AreRefusedWithTheWayToCompileForThem) {
  const Tensor t = st::zeros({2}, on(DType::Int32));
  if (device.kind() == built_for) {
    EXPECT_ERROR((st::generate<int, 1>(t, st::on_host(Digits()))), DeviceError,
                 "for the host alone");
    return;
  }
  const char* compiler = device.kind() == "cuda" ? "compile it with nvcc" : "compile it with icpx";
  EXPECT_ERROR((st::generate<int, 1>(t, Digits())), DeviceError, compiler);
  EXPECT_ERROR((st::transform<int, int, int, int>(t, Mix(), t, t, t)), DeviceError, compiler);
}

}  // namespace
