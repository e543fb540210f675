# The environments that tests run in.
set(strida_test_cache "STRIDA_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/kernels")

# For Open MPI: messages by shared memory alone, more ranks than cores, and root in a container.
# Version 4's launcher keeps to the loopback interface; version 5's does not start if told to.
# The last keeps hwloc from loading the system's OpenCL loader in place of the SYCL runtime's.
set(strida_mpi_environment "${strida_test_cache}" STRIDA_THREADS=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_PLUGINS_BLACKLIST=hwloc_opencl)
