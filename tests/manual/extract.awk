# Turns the C++ examples of a page of the manual into one program, or with -v want=text gives what
# that must print.
#
# An example with `main` is the whole program. Any other has a scope of its own in `main`, from which
# its includes, structs and functions are lifted out. One that starts with a path is
# lifted out whole. A `cuda` example counts only under nvcc. In a
# table whose last column is Strida, each such cell runs in the scope of the example before it.

function place(line) { return "#line " FNR " \"" FILENAME "\"\n" line "\n" }

/^```/ {
  if (language == "cuda") { top = top "#endif\n"; body = body "#endif\n" }
  language = language == "" ? substr($0, 4) : ""
  is_file = 0
  if (language == "cpp" || language == "cuda") body = body "} {\n"
  if (language == "cuda") { top = top "#ifdef __CUDACC__\n"; body = body "#ifdef __CUDACC__\n" }
  next
}

language == "text" { printed = printed $0 "\n" }

language == "cpp" || language == "cuda" {
  whole = whole $0 "\n"
  if (/^(#include|struct |__global__ |st::Expr [a-z_]+\(.*\) \{)/) { lifts = 1; is_one_line = /^#|\};?$/ }
  if (/^\/\/ (include|src)\//) is_file = 1
  if (lifts || is_file) top = top place($0); else body = body place($0)
  if (is_one_line || /^\}/) lifts = is_one_line = 0
}

!/^\|/ { in_table = 0 }
/^\|.* Strida \|$/ && /NumPy/ { in_table = 1 }
in_table && match($0, /`[^`]*` \|$/) {
  body = body place("run([&] { return " substr($0, RSTART + 1, RLENGTH - 4) "; });")
}

END {
  if (want == "text") printf "%s", printed
  else if (whole ~ /int main\(/) printf "%s", whole
  else printf "#include \"manual/prelude.hpp\"\n%sint main() {\nconst st::Device device = best_or_skip();\n{\n%s}\n}\n", top, body
}
