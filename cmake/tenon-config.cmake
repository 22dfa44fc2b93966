# What find_package(tenon) reads. It defines tenon::tenon, the shared library, and tenon::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tenon-targets.cmake)
