# Every dependency of strida::strida is private to the shared library.
include("${CMAKE_CURRENT_LIST_DIR}/strida-targets.cmake")

# strida::mpi is there if it was built and this project finds an MPI too.
set(strida_mpi_FOUND FALSE)
if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/strida-mpi-targets.cmake")
  if(NOT TARGET MPI::MPI_CXX)
    find_package(MPI QUIET COMPONENTS CXX)
  endif()
  if(TARGET MPI::MPI_CXX)
    include("${CMAKE_CURRENT_LIST_DIR}/strida-mpi-targets.cmake")
    set(strida_mpi_FOUND TRUE)
  endif()
endif()

foreach(component IN LISTS strida_FIND_COMPONENTS)
  if(strida_FIND_REQUIRED_${component} AND NOT strida_${component}_FOUND)
    set(strida_FOUND FALSE)
    set(strida_NOT_FOUND_MESSAGE
        "Strida's one component is mpi, which needs MPI both here and where Strida was built. '${component}' is not available.")
  endif()
endforeach()
