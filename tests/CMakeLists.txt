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
# Where a library is left out, tests expect its formats to say so.
foreach(part ZLIB LIBZIP JANSSON LIBCSV)
  if(TENON_HAVE_${part})
    target_compile_definitions(tenon_testing PUBLIC TENON_HAVE_${part})
  endif()
endforeach()

# Sets <target>_path to a file that a script or another program can run, which in a cross build starts the emulator.
function(find_runnable target)
  set(path $<TARGET_FILE:${target}>)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    set(path ${CMAKE_CURRENT_BINARY_DIR}/emulated/${target})
    file(GENERATE OUTPUT ${path}
         CONTENT "#!/bin/sh\nQEMU_ARGV0=$0 exec ${CMAKE_CROSSCOMPILING_EMULATOR} '$<TARGET_FILE:${target}>' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
  set(${target}_path ${path} PARENT_SCOPE)
endfunction()

# A test of kernels runs under every instruction set.
function(add_kernel_test name program)
  foreach(isa IN LISTS tenon_isas)
    add_test(NAME ${name}/${isa} COMMAND ${program} ${ARGN})
    set_tests_properties(${name}/${isa} PROPERTIES ENVIRONMENT TENON_ISA=${isa} LABELS kernels)
  endforeach()
endfunction()

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(file IN LISTS tests)
  string(REGEX REPLACE "(.*)/test_(.*)\\.c" "\\1/\\2" name ${file})
  string(REPLACE "/" "_" program test_${name})
  add_executable(${program} ${file})
  target_link_libraries(${program} PRIVATE tenon_testing)
  if(name MATCHES "^cpu/")
    add_kernel_test(${name} ${program})
  else()
    add_test(NAME ${name} COMMAND ${program})
  endif()
endforeach()

# Tests that are not a cmocka program.
file(GLOB others CONFIGURE_DEPENDS */tests.cmake)
foreach(file IN LISTS others)
  include(${file})
endforeach()
