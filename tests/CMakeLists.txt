# Each tests/<folder>/test_<name>.c is a program, and the test <folder>/<name>. Tests use the public API alone.
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# Each cases/<family>.c defines <family>_cases, its part of the one table of operations.
file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
foreach(file IN LISTS cases)
  get_filename_component(family ${file} NAME_WE)
  string(APPEND families "X(${family})")
endforeach()
file(CONFIGURE OUTPUT generated/case_families.h CONTENT "#define CASE_FAMILIES(X) ${families}\n")

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(tenon_testing STATIC ${support} ${cases})
target_include_directories(tenon_testing PUBLIC . ../src ${CMOCKA_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_source_files_properties(support/files.c PROPERTIES COMPILE_DEFINITIONS SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_testing PUBLIC tenon ${CMOCKA_LIBRARY} Threads::Threads m)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(file IN LISTS tests)
  string(REGEX REPLACE "(.*)/test_(.*)\\.c" "\\1/\\2" name ${file})
  string(REPLACE "/" "_" program test_${name})
  add_executable(${program} ${file})
  target_link_libraries(${program} PRIVATE tenon_testing)
  if(NOT name MATCHES "^cpu/")
    add_test(NAME ${name} COMMAND ${program})
    continue()
  endif()
  # Tests of kernels run under every instruction set.
  foreach(isa IN LISTS tenon_isas)
    add_test(NAME ${name}/${isa} COMMAND ${program})
    set_tests_properties(${name}/${isa} PROPERTIES ENVIRONMENT TENON_ISA=${isa} LABELS kernels)
  endforeach()
endforeach()

# Tests that are not a cmocka program.
file(GLOB others CONFIGURE_DEPENDS */tests.cmake)
foreach(file IN LISTS others)
  include(${file})
endforeach()
