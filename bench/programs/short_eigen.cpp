// The same program with Eigen's Tensor module, for its build time.
#include <fstream>
#include <iostream>

#include <unsupported/Eigen/CXX11/Tensor>

using Matrix = Eigen::Tensor<float, 2, Eigen::RowMajor>;
using Pair = Eigen::array<Eigen::Index, 2>;

int main() {
  const Matrix a = Matrix(64, 32).constant(0.5F);
  const Matrix b = Matrix(32, 64).constant(2.0F);
  Matrix c = (a * b.shuffle(Pair{1, 0}) + 1.0F).tanh();
  const Eigen::Tensor<float, 1, Eigen::RowMajor> rows = (c * c).sum(Eigen::array<int, 1>{1});
  c.slice(Pair{1, 0}, Pair{62, 1}).setZero();
  const Eigen::Tensor<float, 0, Eigen::RowMajor> largest = c.maximum();
  std::cout << rows(0) + largest() << "\n";

  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) std::cout << line.substr(6) << "\n";
  }
}
