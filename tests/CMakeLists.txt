# Each tests/<folder>/test_<name>.c is a program, and the test <folder>/<name>. It links the shared library, so it calls
# only public functions, though it may read the headers in src/. A tests.cmake may link a test with the library's objects.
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
target_include_directories(tenon_testing PUBLIC . ../src ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(tenon_testing SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
set_source_files_properties(support/files.c PROPERTIES COMPILE_DEFINITIONS SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_testing PUBLIC tenon ${CMOCKA_LIBRARY} Threads::Threads m ${tenon_host})
if(EMSCRIPTEN)
  # Their own speed is that of the C library's long double, however they are compiled.
  target_compile_options(tenon_testing PUBLIC -O1)
elseif(WIN32)
  target_sources(tenon_testing PRIVATE support/windows/posix.c)
  target_include_directories(tenon_testing PUBLIC support/windows)
  # The tests print a long double, which only mingw-w64's own printf can.
  target_compile_definitions(tenon_testing PUBLIC __USE_MINGW_ANSI_STDIO=1 _FILE_OFFSET_BITS=64 WIN32_LEAN_AND_MEAN)
  target_compile_options(tenon_testing PUBLIC "SHELL:-include support/windows/posix.h")
  target_link_libraries(tenon_testing PUBLIC quadmath)
  # Debian's POSIX threads were built for msvcrt.dll, which has this function under another name.
  target_link_options(tenon_testing PUBLIC LINKER:-u,__intrinsic_setjmp,--defsym,_setjmp=__intrinsic_setjmp)
endif()
# Where a library is left out, tests expect its formats to say so.
foreach(part ZLIB LIBZIP JANSSON LIBCSV PCRE2 UTF8PROC LAPACK)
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

# What this processor can run is read from the system, so that the tests can hold the library's own choice to it.
# A row is an instruction set, its extensions, and the flags that they need.
if(CMAKE_CROSSCOMPILING_EMULATOR AND NOT WIN32)
  set(processor "asimddp")
elseif(EXISTS /proc/cpuinfo)
  file(STRINGS /proc/cpuinfo processor REGEX "^(flags|Features|vendor_id)" LIMIT_COUNT 2)
endif()
foreach(row "baseline,none," "simd128,none," "neon,none," "neon,dotprod,asimddp" "avx2,none,avx2 fma bmi2"
        "avx2,vnni,avx2 avx_vnni" "avx512,none,avx512bw avx512dq avx512vl" "avx512,vnni,avx512vl avx512_vnni"
        "avx512,bf16,avx512vl avx512_bf16 AuthenticAMD")
  string(REGEX MATCH "(.*),(.*),(.*)" row ${row})
  set(isa ${CMAKE_MATCH_1})
  set(extension ${CMAKE_MATCH_2})
  string(REPLACE " " ";" missing "${CMAKE_MATCH_3}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" flags "${processor}")
  list(REMOVE_ITEM missing ${flags} "")
  if(isa IN_LIST tenon_isas AND NOT missing)
    list(APPEND runnable_tiles ${isa}/${extension})
  endif()
endforeach()

# A test of kernels runs under each of those instruction sets, and one of products under each extension too. It has
# three threads whatever the machine, so that a result can be compared with that of one.
function(add_kernel_test name program)
  foreach(tiles IN LISTS runnable_tiles)
    string(REGEX MATCH "(.*)/(.*)" tiles ${tiles})
    set(settings TENON_ISA=${CMAKE_MATCH_1} TENON_ISA_EXTENSIONS=${CMAKE_MATCH_2} TENON_THREADS=3)
    string(REPLACE "/none" "" variant ${tiles})
    if(tiles MATCHES "/none" OR name MATCHES "^cpu/(matmul|plans|encodings|epilogue)$")
      add_test(NAME ${name}/${variant} COMMAND ${program} ${ARGN})
      set_tests_properties(${name}/${variant} PROPERTIES ENVIRONMENT "${settings}" LABELS kernels)
    endif()
  endforeach()
endfunction()

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
if(EMSCRIPTEN)
  # WebAssembly has no faults, signals or rounding modes.
  list(REMOVE_ITEM tests host/test_threads.c)
endif()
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

# A save waits for the disk, and these tests save thousands of files.
if(IS_DIRECTORY /dev/shm AND NOT CMAKE_CROSSCOMPILING)
  get_directory_property(sweeps TESTS)
  list(FILTER sweeps INCLUDE REGEX "^(faults|fuzz)/")
  set_property(TEST ${sweeps} APPEND PROPERTY ENVIRONMENT TMPDIR=/dev/shm)
endif()
