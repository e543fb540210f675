#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "support/files.hpp"
#include "support/harness.hpp"

namespace {

using namespace std::string_literals;
using st::ArchiveFormat;

DEVICE_SUITE(Archives);

const std::string grid_bytes = "\1\0\2\0\3\0\4\0\5\0\6\0"s;
const std::string grid = npy(header("<i2", "(2, 3)"), grid_bytes);
const std::string step = npy(header("<i8", "()"), little(7, 8));
const std::string grid_entry = R"("grid":{"dtype":"I16","shape":[2,3],"data_offsets":[0,12]})";
const std::vector<st::SaveOptions> ways_to_save = {
    {}, {.compress = true}, {.format = ArchiveFormat::Safetensors}};

/// A file whose name says nothing of its format.
struct Sample {
  explicit Sample(const std::string& bytes = "") { write_file(path, bytes); }
  TemporaryFolder folder;
  std::string path = folder / "sample.bin";
};

TEST_P(Archives, AreReadAsOthersWriteThem) {
  const std::vector<std::string> files = {
      zip64({{"grid.npy", grid}, {"größe/step.npy", step}}),
      zip64({{"größe/", ""},
             {"größe/step.npy", step, 8},
             {"grid", grid, 8},
             {"__MACOSX/._grid.npy", "x"}}),
      safetensors(
          "{" + grid_entry + R"(, "gr\u00f6\u00dfe/step": {"data_offsets": [12, 20], "shape": [],
                  "note": {"shape": [-1.5, [null]]}, "dtype": "I64"}, "__metadata__": null}  )",
          grid_bytes + little(7, 8))};
  for (const std::string& bytes : files) {
    const Sample file(bytes);
    const st::Archive archive = st::load_archive(file.path, {.device = device});
    ASSERT_EQ(archive.size(), 2);
    EXPECT_TRUE(same(archive.at("grid"), counting({2, 3}, DType::Int16) + 1));
    EXPECT_EQ(archive.at("grid").device(), device);
    EXPECT_TRUE(same(st::load(file.path, "größe/step", {.map = true}), st::full({}, int64_t{7})));
    EXPECT_EQ(st::list_archive(file.path), (std::vector<std::string>{"grid", "größe/step"}));
    EXPECT_TRUE(st::load_metadata(file.path).empty());
    EXPECT_ERROR(st::load(file.path, "step"), IoError,
                 "no member 'step', but has 'grid', 'größe/step'");
    EXPECT_ERROR(st::load(file.path), IoError, "use load_archive");
  }
}

TEST_P(Archives, KeepEveryDtypeViewAndName) {
  const Sample file;
  for (const st::SaveOptions& options : ways_to_save) {
    const DType lacking = options.format ? DType::Complex128 : DType::BFloat16;
    st::Archive saved = {{"", counting({0, 3})},
                         {"a.npy", counting({})},
                         {R"(../"x"\,:{)", counting({3, 2}).transpose()}};
    for (const DType dtype : all_dtypes) {
      if (dtype != lacking) saved[st::to_string(dtype)] = counting({3, 5}, dtype)(range(1, 3));
    }
    st::save_archive(file.path, saved, options);
    const st::Archive loaded = st::load_archive(file.path);
    ASSERT_EQ(loaded.size(), saved.size());
    for (const auto& [name, tensor] : saved) EXPECT_TRUE(same(loaded.at(name), tensor)) << name;
    const std::string first = read_file(file.path);
    st::save_archive(file.path, saved, options);
    EXPECT_EQ(read_file(file.path), first);
    st::save_archive(file.path, {}, options);
    EXPECT_TRUE(st::load_archive(file.path).empty());
  }
}

TEST_P(Archives, MoveALargeTensorInPieces) {
  const Sample file;
  const Tensor view =
      st::eval(st::arange(6'000'000) / 1000 > 2500.5, {.dtype = DType::Int64, .device = device})
          .reshape({2000, 3000})
          .flip({1});
  for (const st::SaveOptions& options : ways_to_save) {
    st::save_archive(file.path, {{"large", view}}, options);
    EXPECT_EQ(std::filesystem::file_size(file.path) < 1'000'000, options.compress);
    const Meter meter;
    const Tensor loaded = st::load(file.path, "large", {.device = device});
    if (!device.is_gpu()) {  // Whose pinned buffers count each time that they are reused.
      EXPECT_LT(meter.bytes(), 48'000'000 + (17 << 20));
    }
    EXPECT_TRUE(st::all(loaded == view));
  }
  st::save(file.path, view.transpose().to({.order = st::Order::ColMajor}));
  EXPECT_TRUE(st::all(st::load(file.path, {.device = device}) == view.transpose()));
}

TEST(Safetensors, CarriesMetadataAndIsChosenByItsExtension) {
  const TemporaryFolder folder;
  const st::Metadata metadata = {{"format", "pt"}, {"ü\"}", "line\n\0end"s}};
  st::save_archive(folder / "a.safetensors", {{"x", st::tensor<std::uint8_t>({2}, {1, 2})}});
  const std::string json = R"({"x":{"data_offsets":[0,2],"dtype":"U8","shape":[2]}})";
  EXPECT_EQ(read_file(folder / "a.safetensors"),
            safetensors(json + std::string(56 - json.size(), ' '), "\1\2"));
  st::save_archive(folder / "a.safetensors", {}, {.metadata = metadata});
  EXPECT_EQ(st::load_metadata(folder / "a.safetensors"), metadata);
}

TEST(Mapping, CopiesNothingAndOutlivesTheFile) {
  const Sample file;
  const Tensor values = st::reshape(st::arange(6000), {2, 3000});
  const Tensor odd = st::ones({3}, {.dtype = DType::Int8});
  st::save_archive(file.path, {{"a", odd}, {"b", values}}, {.format = ArchiveFormat::Safetensors});
  const Meter meter;
  const Tensor member = st::load_archive(file.path, {.map = true}).at("b");
  st::save(file.path, values.transpose());
  const Tensor whole = st::load(file.path, {.map = true});
  EXPECT_EQ(meter.bytes(), 0);
  st::save(file.path, odd);
  EXPECT_TRUE(same(member, values));
  EXPECT_TRUE(same(whole, values.transpose()));
  EXPECT_ERROR(whole.assign(0), Error, "read-only");
  // What has to be converted is as read-only as the rest.
  const Tensor swapped = st::load(Sample(npy(header(">i2", "(1,)"), "\1\2")).path, {.map = true});
  EXPECT_TRUE(swapped.item<int>() == 258 && !swapped.is_writable());
}

TEST(Loading, ReadsANpyFromAPipe) {
  const TemporaryFolder folder;
  const std::string path = folder / "pipe";
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  const std::jthread writer([&] { write_file(path, grid); });
  EXPECT_HOLDS(st::load(path, {.map = true}), {1, 2, 3, 4, 5, 6});
}

TEST(ArchiveFaults, AreNamedBeforeAnyLargeAllocation) {
  const std::string vast = npy(header("<f8", "(100000000000,)"), "");
  const std::string large = npy(header("|u1", "(50000000,)"), std::string(60'000, '\0'));
  std::string flipped = zip64({{"grid.npy", grid}});
  flipped[flipped.find(grid_bytes)] = 9;
  const auto entry = [](const std::string& fields, const std::string& data = "") {
    return safetensors(R"({"x":{)" + fields + "}}", data);
  };
  std::string many_axes = "1";
  for (int i = 0; i < 32; ++i) many_axes += ",1";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"1,2,3\n4,5,6\n", "not a .npz or safetensors file"},
      {grid, "use load(path)"},
      {"\x80\4\x95 and so on", "pickled"},
      {zip64({{"archive/data.pkl", "\x80\2"}}), "pickled"},
      {zip64({{"x.npy", npy(header("|O", "(1,)"), "")}}), "member 'x': it holds pickled"},
      {zip64({{"notes.txt", "some words"}}), "member 'notes.txt': it is not a .npy file"},
      {zip64({{"x.npy", grid}, {"x", grid}}), "two members named 'x'"},
      {zip64({{"x.npy", grid, 14}}), "method 14"},
      {zip64({{"x.npy", vast}}), "cut short"},
      {zip64({{"x.npy", vast, 0, int64_t{1} << 40}}), "that it claims"},
      {zip64({{"x.npy", vast, 8, int64_t{1} << 40}}), "that it claims"},
      {zip64({{"x.npy", large, 8, 50'001'000}}), "that it claims"},
      {flipped, "damaged"},
      {little(int64_t{1} << 40, 8) + "{}", "over the limit of 100000000"},
      {little(90'000'000, 8) + "{}", "cut short"},
      {safetensors("{" + grid_entry, grid_bytes), "not JSON"},
      {safetensors("{\"\xff\":1}", ""), "not JSON"},
      {safetensors("{" + grid_entry + "," + grid_entry + "}", grid_bytes), "'grid' twice"},
      {safetensors("{" + grid_entry + "}", grid_bytes + "x"), "1 bytes after"},
      {safetensors("{" + grid_entry + R"(,"x":{"dtype":"U8","shape":[1],"data_offsets":[11,12]}})",
                   grid_bytes),
       "overlap"},
      {safetensors(R"({"__metadata__":{"a":1}})", ""),
       "'a' of '__metadata__' has a value of the wrong kind"},
      {safetensors(R"({"x":)" + std::string(100'000, '['), ""), "wrong kind"},
      {entry(R"("dtype":"F32","shape":[250000000000],"data_offsets":[0,1000000000000])"),
       "cut short"},
      {entry(R"("dtype":"F32","shape":[250000000000],"data_offsets":[0,4])", "abcd"),
       "its offsets span 4"},
      {entry(R"("dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0])"), "too large"},
      {entry(R"("dtype":"U8","shape":[-1],"data_offsets":[0,0])"), "'shape' of 'x'"},
      {entry(R"("dtype":"U8","data_offsets":[0,1],"shape":[)" + many_axes + "]", "a"),
       "limit of 32"},
      {entry(R"("dtype":"U8","shape":[])"), "'x' lacks"},
      {entry(R"("dtype":"F8_E8M0","shape":[],"data_offsets":[0,1])", "a"), "dtype 'F8_E8M0'"}};
  const Meter meter;
  for (const auto& [bytes, cause] : cases) {
    const Sample file(bytes);
    EXPECT_ERROR(st::load_archive(file.path), IoError, cause);
    EXPECT_ERROR(st::load_archive(file.path), IoError, "sample.bin");
  }
  for (const std::string& whole :
       {zip64({{"grid.npy", grid}}), safetensors("{" + grid_entry + "}", grid_bytes)}) {
    for (size_t size = 1; size < whole.size(); ++size)
      EXPECT_ERROR(st::load_archive(Sample(whole.substr(0, size)).path), IoError, "cut short");
  }
  EXPECT_LT(meter.bytes(), 1000);
  // One member can be read though another cannot.
  EXPECT_EQ(st::load(Sample(zip64({{"x.npy", vast}, {"grid.npy", grid}})).path, "grid").size(), 6);
}

TEST(ArchiveFaults, LeaveTheOldFileWhole) {
  const Sample file("old");
  const Tensor one = st::ones({1});
  const st::SaveOptions safe = {.format = ArchiveFormat::Safetensors};
  EXPECT_ERROR(st::save_archive(file.path, {{"x", one.to({.dtype = DType::BFloat16})}}), IoError,
               "member 'x': .npy has no bfloat16");
  EXPECT_ERROR(st::save_archive(file.path, {{"x", one.to({.dtype = DType::Complex128})}}, safe),
               IoError, "no complex128");
  EXPECT_ERROR(st::save_archive(file.path, {{"__metadata__", one}}, safe), IoError, "for itself");
  EXPECT_ERROR(st::save_archive(file.path, {{"\xff", one}}), IoError, "not UTF-8");
  EXPECT_ERROR(st::save_archive(file.path, {{"a\0b"s, one}}), IoError, "control character");
  EXPECT_ERROR(st::save_archive(file.path, {}, {.metadata = {{"a", "b"}}}), IoError, "no metadata");
  EXPECT_ERROR(st::save_archive(file.path, {{"x", Tensor()}}), Error, "default-constructed");
  EXPECT_EQ(file.folder.files().size(), 1);

  // A limit on the size of files makes a write fail part-way, or by default kills the process.
  GTEST_FLAG_SET(death_test_style, "fast");
  const st::Archive large = {{"x", st::random::uniform(st::random::Key(1), {1000})}};
  for (const st::SaveOptions& options : ways_to_save) {
    const auto save_within_limit = [&](void (*handler)(int)) {
      const rlimit small = {1000, 1000};
      const rlimit no_core = {0, 0};
      ::setrlimit(RLIMIT_FSIZE, &small);
      ::setrlimit(RLIMIT_CORE, &no_core);
      std::signal(SIGXFSZ, handler);
      try {
        st::save_archive(file.path, large, options);
      } catch (const st::IoError& error) {
        std::fputs(error.what(), stderr);
        std::_Exit(3);
      }
    };
    const size_t before = file.folder.files().size();
    EXPECT_EXIT(save_within_limit(SIG_IGN), testing::ExitedWithCode(3),
                "sample.bin': File too large");
    EXPECT_EQ(file.folder.files().size(), before);
    EXPECT_EXIT(save_within_limit(SIG_DFL), testing::KilledBySignal(SIGXFSZ), "");
    EXPECT_EQ(read_file(file.path), "old");
  }
}

}  // namespace
