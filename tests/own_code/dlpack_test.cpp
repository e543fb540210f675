// Built against each dlpack.h that is at hand: Debian's has no versioned tensors.
#include <strida/dlpack.hpp>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Dlpack);

/// A producer's tensor over 0, 1, ... 11, which counts the calls of its deleter.
template <class Managed>
struct Foreign {
  Foreign() {
    managed.dl_tensor = {values, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape, nullptr, 0};
    managed.manager_ctx = &deletions;
    managed.deleter = [](Managed* self) { ++*static_cast<int*>(self->manager_ctx); };
  }

  int values[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  int64_t shape[2] = {2, 3};
  int deletions = 0;
  Managed managed = {};
};

TEST_P(Dlpack, AnExportSharesTheElementsAndKeepsThem) {
  const float* first = nullptr;
  DLManagedTensor* exported = [&] {
    const Tensor view = counting({3, 4})(range(st::none, st::none, -1), range(1, 3));
    first = view.data<const float>();
    return st::to_dlpack(view);
  }();
  st::zeros({3, 4}, on());
  const DLTensor& facts = exported->dl_tensor;
  EXPECT_EQ(static_cast<const char*>(facts.data) + facts.byte_offset,
            reinterpret_cast<const char*>(first));
  EXPECT_EQ((Shape{facts.ndim, facts.shape[0], facts.shape[1], facts.strides[0], facts.strides[1]}),
            (Shape{2, 3, 2, -4, 1}));
  EXPECT_EQ(st::detail::bits_as<int>(facts.device.device_type), on_cpu()                  ? 1
                                                                : device.kind() == "cuda" ? 2
                                                                                          : 14);
  const Tensor back = st::from_dlpack(exported);
  EXPECT_EQ(back.device(), device);
  EXPECT_EQ(back.data<const float>(), first);
  EXPECT_HOLDS(back, {9, 10, 5, 6, 1, 2});
}

TEST_P(Dlpack, EveryDtypeAndEmptyOrScalarShapeGoesRound) {
  const std::vector<std::pair<int, int>> codes = {{6, 8},  {0, 8},  {0, 16}, {0, 32}, {0, 64},
                                                  {1, 8},  {1, 16}, {1, 32}, {1, 64}, {2, 16},
                                                  {4, 16}, {2, 32}, {2, 64}, {5, 64}, {5, 128}};
  for (size_t i = 0; i < all_dtypes.size(); ++i) {
    for (const Shape& shape : {Shape{}, {0, 3}, {2}}) {
      const Tensor t = st::ones(shape, {.dtype = all_dtypes[i]}).to(device);
      DLManagedTensor* exported = st::to_dlpack(t);
      EXPECT_EQ(
          (std::pair<int, int>(exported->dl_tensor.dtype.code, exported->dl_tensor.dtype.bits)),
          codes[i]);
      EXPECT_TRUE(same(st::from_dlpack(exported).to(st::Device()), t.to(st::Device())));
    }
  }
}

TEST_P(Dlpack, AnExportRefusesWhatItCannotExpress) {
  struct Pair {
    int a, b;
  };
  const Tensor t = list<int>({1});
  EXPECT_ERROR(st::to_dlpack(st::zeros<Pair>({1})), DTypeError, "to_dlpack");
  EXPECT_ERROR(st::to_dlpack(st::wrap(t.data<const int>(), {1}, device)), Error, "read-only");
  EXPECT_ERROR(st::to_dlpack(t, 0), DeviceError, "0 is not a stream");
  EXPECT_EQ(st::dlpack_stream(device),
            device.kind() == "cuda" ? std::optional<std::intptr_t>(1) : std::nullopt);
}

TEST(DlpackImport, TakesOffsetsAndStridesAndDeletesOnce) {
  Foreign<DLManagedTensor> foreign;
  EXPECT_HOLDS(st::from_dlpack(&foreign.managed), {2, 3}, {0, 1, 2, 3, 4, 5});
  int64_t strides[] = {-6, 2};
  foreign.managed.dl_tensor.strides = strides;
  foreign.managed.dl_tensor.byte_offset = 7 * sizeof(int);
  Tensor row = st::from_dlpack(&foreign.managed)(1);
  EXPECT_HOLDS(row, {1, 3, 5});
  row(0) = -1;
  EXPECT_EQ(foreign.values[1], -1);
  EXPECT_EQ(foreign.deletions, 1);
  row = Tensor();
  EXPECT_EQ(foreign.deletions, 2);
  foreign.managed.deleter = nullptr;
  EXPECT_EQ(st::from_dlpack(&foreign.managed).size(), 6);
}

TEST(DlpackImport, LeavesWhatItRefusesWithTheCaller) {
  Foreign<DLManagedTensor> foreign;
  const auto import_with = [&](void (*change)(DLTensor&)) {
    DLManagedTensor changed = foreign.managed;
    change(changed.dl_tensor);
    st::from_dlpack(&changed);
  };
  EXPECT_ERROR(import_with([](DLTensor& t) { t.dtype.lanes = 4; }), DTypeError, "4 lanes");
  EXPECT_ERROR(import_with([](DLTensor& t) { t.dtype.bits = 4; }), DTypeError, "4 bits");
  EXPECT_ERROR(import_with([](DLTensor& t) { t.device.device_type = kDLMetal; }), DeviceError,
               "type 8");
  EXPECT_ERROR(import_with([](DLTensor& t) { t.ndim = -1; }), ShapeError, "rank of -1");
  EXPECT_ERROR(import_with([](DLTensor& t) { t.shape = nullptr; }), ShapeError, "null");
  EXPECT_ERROR(import_with([](DLTensor& t) { t.data = nullptr; }), Error, "null");
  EXPECT_ERROR(import_with([](DLTensor& t) { t.byte_offset = 1; }), Error, "not aligned");
  EXPECT_ERROR(st::from_dlpack(static_cast<DLManagedTensor*>(nullptr)), Error, "null");
  EXPECT_EQ(foreign.deletions, 0);
}

#if defined(DLPACK_MAJOR_VERSION)

TEST_P(Dlpack, TheVersionedFormCarriesTheReadOnlyFlag) {
  const Tensor t = list<int>({1, 2});
  for (const Tensor& view :
       {t, t.broadcast_to({2, 2}), st::wrap(t.data<const int>(), {2}, device)}) {
    DLManagedTensorVersioned* exported = st::to_dlpack_versioned(view);
    EXPECT_EQ(exported->version.major, 1);
    EXPECT_EQ(exported->flags, view.is_writable() ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY);
    const Tensor back = st::from_dlpack(exported);
    EXPECT_TRUE(same(back, view));
    EXPECT_EQ(back(st::ellipsis, 0, st::newaxis)(0).is_writable(), view.is_writable());
  }
}

TEST(DlpackImport, RefusesAnotherMajorVersion) {
  Foreign<DLManagedTensorVersioned> foreign;
  foreign.managed.version = {2, 0};
  EXPECT_ERROR(st::from_dlpack(&foreign.managed), Error, "version 2");
  foreign.managed.version = {1, 99};
  EXPECT_EQ(st::from_dlpack(&foreign.managed).at<int>(1, 2), 5);
  EXPECT_EQ(foreign.deletions, 1);
}

#endif

}  // namespace
