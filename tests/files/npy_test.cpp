#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "support/files.hpp"
#include "support/harness.hpp"

namespace {

using namespace std::string_literals;

DEVICE_SUITE(Saving);

Tensor load_bytes(const std::string& bytes) {
  const TemporaryFolder folder;
  write_file(folder / "sample.npy", bytes);
  return st::load(folder / "sample.npy");
}

TEST(Loading, ReadsEveryWritersHeader) {
  const std::string data = "\1\2\3\4\5\6";
  for (const std::string& file :
       {npy(header("|u1", "(2, 3)"), data), npy(header("|u1", "(2, 3)"), data, 2),
        npy(header("|i1", "(2, 3)"), data, 3), npy(header("<u1", "(2L, 3L)"), data),
        npy(R"({"shape":(2,3,),"fortran_order":False,"descr":"u1"})", data),
        npy(" {\r\n\tu'descr' : u'=u1' , 'fortran_order' : False , 'shape' : ( 2 , 3 ) }  ", data),
        npy(header("|u1", "(2, 3)", "True"), "\1\4\2\5\3\6")}) {
    EXPECT_HOLDS(load_bytes(file), {2, 3}, {1, 2, 3, 4, 5, 6}) << file;
  }
}

TEST(Loading, ReadsBigEndianBoolScalarAndEmpty) {
  EXPECT_HOLDS(load_bytes(npy(header(">i2", "(2,)"), "\1\2\xff\xfe")), {258, -2});
  EXPECT_EQ(
      load_bytes(npy(header(">c8", "()"), "\x3f\x80\0\0\xc0\0\0\0"s)).item<std::complex<float>>(),
      std::complex<float>(1, -2));
  EXPECT_HOLDS(load_bytes(npy(header("|b1", "(3,)"), "\1\0\7"s)), {1, 0, 1});
  EXPECT_HOLDS(load_bytes(npy(header("<f4", "(0, 3)"), "")), {0, 3}, {});
}

TEST(Loading, DescribesAFileWithoutItsElements) {
  const TemporaryFolder folder;
  const std::string header = st::npy_header(DType::Int16, {2, 3}, st::Order::ColMajor);
  write_file(folder / "a.npy", header + std::string(12, '\1'));
  const st::NpyInfo info = st::describe_npy(folder / "a.npy");
  EXPECT_EQ(
      std::tuple(info.dtype, info.shape, info.order, info.is_big_endian, info.data_offset),
      std::tuple(DType::Int16, Shape({2, 3}), st::Order::ColMajor, false, std::ssize(header)));
  EXPECT_EQ(st::load(folder / "a.npy").at<int>(1, 2), 257);
  write_file(folder / "a.npy", header + std::string(11, '\1'));
  EXPECT_ERROR(st::describe_npy(folder / "a.npy"), IoError, "cut short");
  EXPECT_ERROR(st::npy_header(DType::BFloat16, {1}), DTypeError, "no bfloat16");
}

TEST(Loading, NamesTheFileAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"1,2,3\n4,5,6\n", "not a .npy file"},
      {"PK\3\4", "zip archive"},
      {npy(header("<f4", "(2,)"), "1234567"), "cut short: its data needs 8 bytes, and 7 are left"},
      {npy(header("<f8", "(1000000000000,)"), ""), "cut short"},
      {npy(header("<f8", "(4294967296, 4294967296)"), ""), "too large"},
      {npy(header("<f8", "(-1,)"), ""), "expected a length"},
      {npy(header("|O", "(1,)"), ""), "pickled"},
      {npy(header("<U2", "(1,)"), ""), "strings"},
      {npy(header("<M8[s]", "(1,)"), ""), "'<M8[s]'"},
      {npy("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", ""), "records"},
      {npy("{'descr': '<f4', 'shape': ()}", ""), "lacks"},
      {npy("{'shape': (), 'shape': ()}", ""), "repeated"},
      {npy(header("<f4", "()"), "1234", 9), "version 9.0"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "over the limit"}};
  for (const auto& [bytes, cause] : cases) {
    EXPECT_ERROR(load_bytes(bytes), IoError, cause);
    EXPECT_ERROR(load_bytes(bytes), IoError, "sample.npy");
  }
  const std::string whole = npy(header("<i2", "(2,)"), "abcd");
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_ERROR(load_bytes(whole.substr(0, size)), IoError, "cut short");
  EXPECT_ERROR(st::load("no/such/file.npy"), IoError, "No such file");
  try {
    st::load("no/such/file.npy");
  } catch (const st::IoError& error) {
    EXPECT_EQ(error.code(), ENOENT);
  }
  EXPECT_ERROR(st::load(std::filesystem::path("/")), IoError, "folder");
}

TEST_P(Saving, WritesWhatNumPyWrites) {
  const TemporaryFolder folder;
  st::save(folder / "a.npy", list<std::int16_t>({1, 2}) * 2);
  const std::string dictionary = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(read_file(folder / "a.npy"),
            npy(dictionary + std::string(117 - dictionary.size(), ' ') + "\n", "\2\0\4\0"s));
}

TEST_P(Saving, KeepsEveryDtypeAndHonoursStrides) {
  const TemporaryFolder folder;
  const std::string path = folder / "größe.npy";
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::BFloat16) continue;
    const Tensor t = counting({3, 4}, dtype);
    for (const Tensor& view : {t, t.transpose(), t(range(st::none, st::none, -2), range(1, 3)),
                               t(1, 1), t(range(0, 0))}) {
      st::save(path, view);
      EXPECT_TRUE(same(st::load(path), view));
    }
  }
  EXPECT_EQ(folder.files(), std::vector<std::string>{"größe.npy"});
}

TEST_P(Saving, GathersALargeViewInPieces) {
  const TemporaryFolder folder;
  const Tensor view =
      st::eval(st::arange(9000000), {.device = device}).reshape({1, 3000, 3000}).flip({2});
  st::save(folder / "a.npy", view);
  EXPECT_TRUE(st::all(st::load(folder / "a.npy").to(device) == view));
}

TEST(SavingFaults, LeaveTheOldFileWhole) {
  const TemporaryFolder folder;
  const std::string path = folder / "a.npy";
  st::save(path, st::ones({2}));
  EXPECT_ERROR(st::save(path, st::ones({2}, {.dtype = DType::BFloat16})), IoError, "bfloat16");
  EXPECT_ERROR(st::save(folder / "missing/a.npy", st::ones({2})), IoError, "missing/a.npy");
  EXPECT_ERROR(st::save(folder.path(), st::ones({2})), IoError, "not a regular file");

  // A limit on the size of files makes the write fail part-way.
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small = {1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(st::save(path, st::zeros({10000})), st::IoError);
  ::setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  EXPECT_HOLDS(st::load(path), {1, 1});
  EXPECT_EQ(folder.files(), std::vector<std::string>{"a.npy"});
}

TEST(SavingOverAFile, KeepsItsPermissionsAndLinks) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  st::save(folder / "a.npy", st::zeros({1}));
  fs::permissions(folder / "a.npy", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("a.npy", folder / "link.npy");
  st::save(folder / "link.npy", st::ones({1}));
  EXPECT_TRUE(fs::is_symlink(folder / "link.npy"));
  EXPECT_HOLDS(st::load(folder / "a.npy"), {1});
  EXPECT_EQ(fs::status(folder / "a.npy").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace
