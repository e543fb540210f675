#include "own_code/from_the_host_compiler.hpp"

strida::DType shared::sample_dtype() { return strida::dtype_of<Sample>; }
