#include <functional>
#include <sstream>

#include "support/every_op.hpp"
#include "support/harness.hpp"

using namespace std::string_view_literals;

namespace {

enum class Phase : std::uint16_t { Gas = 1, Liquid };

struct Point {
  float x, y, z;
  friend bool operator==(const Point&, const Point&) = default;
};
struct Colour {
  float r, g, b;
};
struct Cell {
  float density;
  Point centre;
  float flux[2][2];
  std::array<std::int16_t, 3> ids;
  Phase phase;
  double energy;
};
struct Odd {
  std::uint8_t bytes[5];
};
struct Wave {
  float gain;
  std::complex<float> amplitude;
  float bias;
};
struct Tagged : Point {
  int tag;
};
struct [[gnu::packed]] Packed {
  char before;
  std::int16_t middle;
  char after;
};

static_assert(st::dtype_of<Point> != st::dtype_of<Colour> &&
              st::dtype_of<Point> == st::dtype_of<const Point>);
static_assert(st::element_size(st::dtype_of<Cell>) == 48 &&
              st::element_size(st::dtype_of<Odd>) == 5);

using st::detail::digest_of;
static_assert(digest_of("{anonymous}::Box<long unsigned int, 3>"sv) ==
              digest_of("(anonymous namespace)::Box<unsigned long, 3UL>"sv));
static_assert(digest_of("Box<int, float>"sv) != digest_of("Box<float, int>"sv));
static_assert(digest_of("a::Cell"sv) != digest_of("b::Cell"sv));

DEVICE_SUITE(Records);

TEST_P(Records, AreViewedCopiedAndMoved) {
  std::vector<Point> points(6000);
  for (size_t i = 0; i < points.size(); ++i)
    points[i] = {static_cast<float>(i), 1, -static_cast<float>(i)};
  const Tensor t = st::tensor({100, 60}, points, {.device = device});
  EXPECT_EQ(t.dtype(), st::dtype_of<Point>);
  EXPECT_EQ(t.to_vector<Point>(), points);
  EXPECT_EQ(t.transpose().at<Point>(5, 2), points[125]);
  EXPECT_EQ(t.flip().copy()(0, 0).item<Point>(), points.back());
  const Tensor turned = t.to({.order = st::Order::ColMajor});
  EXPECT_EQ(turned.strides(), (st::Strides{1, 100}));
  EXPECT_EQ(turned(range(0, st::none, 7)).to(st::Device()).at<Point>(2, 1), points[14 * 60 + 1]);

  t(range(1, st::none)) = t(range(0, -1));  // It overlaps.
  EXPECT_EQ(t.at<Point>(99, 0), points[98 * 60]);
  t(st::all_of_axis, 0) = t(0, 7);  // It broadcasts.
  EXPECT_EQ(t.at<Point>(50, 0), points[7]);
  st::assign({{t(0), t(2)}, {t(2), t(0)}});
  EXPECT_EQ(t.at<Point>(0, 1), points[61]);
  EXPECT_EQ(t.at<Point>(2, 1), points[1]);
}

TEST_P(Records, MayHaveAnySizeOrBeEmpty) {
  const Tensor t = st::zeros<Odd>({3, 7}, {.device = device});
  t.field(&Odd::bytes).assign(st::reshape(st::arange(105), {3, 7, 5}));
  EXPECT_HOLDS(t(range(1, 3), -1).copy().field(&Odd::bytes),
               {65, 66, 67, 68, 69, 100, 101, 102, 103, 104});
  const Tensor none = st::zeros<Cell>({0, 4}, {.device = device});
  EXPECT_EQ(none.copy().to(st::Device()).field(&Cell::flux).shape(), (Shape{0, 4, 2, 2}));
  EXPECT_ERROR(st::empty<Cell>({int64_t{1} << 58}), ShapeError, "too far");
}

TEST_P(Records, FieldsAreViewsThatExpressionsReadAndWrite) {
  const Tensor cells = st::zeros<Cell>({2, 3}, {.device = device, .order = st::Order::ColMajor});
  const Tensor density = cells.field(&Cell::density);
  EXPECT_EQ(density.strides(), (st::Strides{12, 24}));
  density.assign(counting({2, 3}));
  const Meter meter;
  cells.field(&Cell::energy).assign(density * 2);
  cells.field (&Cell::flux)(st::ellipsis, 1, 0) = -density;
  cells.field(&Cell::centre).field(&Point::y) = density + 10;
  cells.field(&Cell::ids) = st::arange(3);
  cells.field(&Cell::phase) = 2;
  EXPECT_EQ(meter.bytes(), 0);
  const auto cell = cells.at<Cell>(1, 2);
  EXPECT_EQ(cell.energy, 10);
  EXPECT_EQ(cell.flux[1][0], -5);
  EXPECT_EQ(cell.flux[0][1], 0);
  EXPECT_EQ(cell.centre, (Point{0, 15, 0}));
  EXPECT_EQ(cell.ids[2], 2);
  EXPECT_EQ(cell.phase, Phase::Liquid);
  EXPECT_EQ(cells.field(&Cell::centre)(1).copy().at<Point>(2), cell.centre);
}

TEST_P(Records, AFieldMayStartBetweenMultiplesOfItsSize) {
  const Tensor waves = st::zeros<Wave>({5}, {.device = device});
  const Tensor amplitude = waves.field(&Wave::amplitude);
  amplitude(range(1, st::none)) = std::complex<float>(1, 2) * st::arange(4);
  EXPECT_HOLDS(amplitude.imag(), {0, 0, 2, 4, 6});
  EXPECT_EQ(waves.at<Wave>(4).amplitude, std::complex<float>(3, 6));
  EXPECT_HOLDS(waves.field(&Wave::gain) + waves.field(&Wave::bias), {0, 0, 0, 0, 0});
  EXPECT_ERROR(amplitude.as_strided(Shape{10}), IndexError, "as_strided");
}

TEST_P(Records, InSharedMemoryAreTheSameForHostAndDevice) {
  const Tensor t = st::zeros<Tagged>({1000}, {.device = device, .memory = st::Memory::Shared});
  t.span<Tagged, 1>()(999).x = 4;
  t.field(&Tagged::tag).assign(st::astype(t.field<Tagged>(&Tagged::x) + 1, DType::Int32));
  EXPECT_EQ((t.span<const Tagged, 1>()(999).tag), 5);
}

TEST(Record, OfAnotherTypeIsRefusedByName) {
  const Tensor t = st::zeros<Point>({2});
  EXPECT_ERROR((t.span<Colour, 1>()), DTypeError, "Point, not record ");
  EXPECT_ERROR(t.field(&Colour::r), DTypeError, "Colour");
  EXPECT_ERROR(t.assign(st::zeros<Colour>({2})), DTypeError, "does not convert");
  EXPECT_ERROR(t.assign(0), DTypeError, "int64 does not convert to record");
  EXPECT_ERROR(t.to_vector<float>(), DTypeError, "does not convert to float32");
  EXPECT_ERROR(st::empty<Point>({2}, {.dtype = DType::Int8}), DTypeError, "the options say int8");
  EXPECT_ERROR(st::zeros<Tagged>({2}).field(&Tagged::x), DTypeError, "field");
  EXPECT_ERROR(st::zeros<Packed>({2}).field(&Packed::middle), DTypeError, "not aligned");
  struct Uneven {
    Point point;
    float more;
  };
  EXPECT_ERROR(st::zeros<Uneven>({2}).field(&Uneven::point), DTypeError,
               "12 bytes does not divide");
}

TEST(Record, TakesPartInNoComputation) {
  const Tensor t = st::zeros<Point>({2, 2});
  const st::Options as_points = {.dtype = t.dtype()};
  std::vector<std::function<void()>> uses = {
      [&] { return st::sum(t); },
      [&] { return st::max(t(0, 0)); },
      [&] { return st::argmax(t, 0); },
      [&] { return st::var(t); },
      [&] { return st::any(t); },
      [&] { return st::cumulative_sum(t, 0); },
      [&] { return st::softmax(t); },
      [&] { return st::diff(t); },
      [&] { return st::isclose(t, t); },
      [&] { return st::where(true, t, t); },
      [&] { return st::clip(t); },
      [&] { return st::astype(t, DType::UInt8); },
      [&] {
        return st::concat({t, t});
      },
      [&] {
        return st::pad(t, {{1, 1}});
      },
      [&] { return st::roll(t, 1); },
      [&] {
        return st::inflate(t, {2, 2});
      },
      [&] { return st::tile(t, {2}); },
      [&] { return st::reshape(t.transpose(), {4}); },
      [&] { st::explain(t); },
      [&] { st::save("unwritten.npy", t); },
      [&] { st::ones({2}, as_points); },
      [&] { return st::arange(2, as_points); },
      [&] { return st::eye(2, as_points); },
      [&] { return st::zeros({2}).to(as_points); },
      [&] { std::ostringstream() << t; },
      [&] { static_cast<void>(static_cast<bool>(t(0, 0))); }};
  for (const OpCase& op : every_op()) {
    uses.emplace_back([=] { return op.call(t, t); });
    uses.emplace_back([=] { return op.call(t, 1); });
  }
  for (size_t i = 0; i < uses.size(); ++i) {
    SCOPED_TRACE(i);
    EXPECT_ERROR(uses[i](), DTypeError, "can only be viewed and copied");
  }
}

}  // namespace
