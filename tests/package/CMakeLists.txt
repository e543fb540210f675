# A user's project: against the installed package, or with STRIDA_SOURCE, against a checkout.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(STRIDA_SOURCE)
  add_subdirectory("${STRIDA_SOURCE}" strida)
else()
  find_package(strida 0.1 REQUIRED)
endif()
add_executable(user main.cpp)
target_link_libraries(user PRIVATE strida::strida)
target_compile_options(user PRIVATE -Wall -Wextra -Werror)
