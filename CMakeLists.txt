cmake_minimum_required(VERSION 3.21)
file(STRINGS include/tenon/core.h version_line REGEX "define TN_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tenon VERSION ${version} DESCRIPTION "Dense and sparse tensors for C" LANGUAGES C)

option(TENON_BUILD_TESTS "Build the tests, which need cmocka" OFF)
option(TENON_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/flags.cmake)
include(cmake/library.cmake)

if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
