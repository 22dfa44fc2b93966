# What find_package(tenon) reads. It defines tenon::tenon, the shared library, tenon::static, and tenon::mpi
# if that is installed.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tenon-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tenon-mpi-targets.cmake OPTIONAL)
