# The library. Every C file under src/ is part of it, but of the folders in src/os/ only this system's. Those in
# src/cpu/kernels/ are compiled once for each instruction set.
if(EMSCRIPTEN)
  # Whether there are threads is settled when a program is linked.
  add_library(Threads::Threads INTERFACE IMPORTED)
else()
  find_package(Threads REQUIRED)
endif()

# What the library's objects are compiled and linked with. An optional part adds to it from cmake/parts/.
add_library(tenon_internal INTERFACE)
target_include_directories(tenon_internal INTERFACE include src)
target_link_libraries(tenon_internal INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})
# Elements are moved as integers of their size, whatever their dtype.
target_compile_options(tenon_internal INTERFACE -fno-strict-aliasing)

if(WIN32)
  set(tenon_system windows)
else()
  set(tenon_system posix)
endif()
file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/onnx/*/*.c src/os/${tenon_system}/*.c)
if(EMSCRIPTEN)
  list(FILTER sources EXCLUDE REGEX "/src/cuda/[^/]*$")
  list(APPEND sources src/cuda/absent/backend.c)
endif()
add_library(tenon_objects OBJECT ${sources})
target_link_libraries(tenon_objects PRIVATE tenon_internal)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(tenon_objects PRIVATE -fno-semantic-interposition)
endif()
# These folders check and plan, and but for a few files leave the loops to others. -O3 would only make them larger.
set(planning ${sources})
list(FILTER planning INCLUDE REGEX
     "/src/(backend|cuda|exchange|expr|grad|language|linalg|model|nn|onnx(/[a-z]+)?|ops|runtimes|sparse|train)/[^/]+$")
list(FILTER planning EXCLUDE REGEX "/src/(language/sample|linalg/lapack|sparse/(join|lookup|submatrix))\\.c$")
# So do these, which read and write the headers of files.
file(GLOB containers src/io/gguf*.c src/io/load.c src/io/np[yz].c src/io/safetensors.c src/io/save.c)
list(APPEND planning ${containers})
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Nor is padding worth its space in them.
  set_property(SOURCE ${planning} APPEND PROPERTY COMPILE_OPTIONS -fno-align-functions -fno-align-jumps)
endif()
# In sleef.c, whose vectors are explicit, it would only unroll the rare calls of libm.
set_property(SOURCE ${planning} src/cpu/kernels/sleef.c APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set(tenon_all_objects $<TARGET_OBJECTS:tenon_objects>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(tenon_isas baseline avx2 avx512)
  if(TENON_WIDEST_ISA STREQUAL "native")
    include(CheckCSourceRuns)
    check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"avx512vl\"); }" TENON_HOST_HAS_AVX512)
    if(NOT TENON_HOST_HAS_AVX512)
      list(POP_BACK tenon_isas)
    endif()
  elseif(TENON_WIDEST_ISA IN_LIST tenon_isas)
    list(FIND tenon_isas ${TENON_WIDEST_ISA} widest)
    math(EXPR count "${widest} + 1")
    list(SUBLIST tenon_isas 0 ${count} tenon_isas)
  elseif(TENON_WIDEST_ISA)
    message(FATAL_ERROR "TENON_WIDEST_ISA is '${TENON_WIDEST_ISA}', not baseline, avx2, avx512 or native")
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(tenon_isas neon)
elseif(EMSCRIPTEN)
  # An engine refuses a whole module that has an instruction it lacks, so there is nothing to choose at run time.
  set(tenon_isas simd128)
  target_compile_options(tenon_internal INTERFACE -msimd128)
else()
  set(tenon_isas baseline)
endif()
list(LENGTH tenon_isas count)
target_compile_definitions(tenon_internal INTERFACE TENON_ISA_COUNT=${count})
set(flags_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS src/cpu/kernels/*.c)
foreach(isa IN LISTS tenon_isas)
  add_library(tenon_${isa} OBJECT ${kernels})
  target_link_libraries(tenon_${isa} PRIVATE tenon_internal)
  target_compile_definitions(tenon_${isa} PRIVATE KERNEL_ISA=${isa})
  # No value changes without errno and traps, but with them GCC will not vectorise a root or a choice.
  target_compile_options(tenon_${isa} PRIVATE ${flags_${isa}} -fopenmp-simd -fno-math-errno -fno-trapping-math
                         $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
  list(APPEND tenon_all_objects $<TARGET_OBJECTS:tenon_${isa}>)
endforeach()

file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

# WebAssembly has only the static library.
if(EMSCRIPTEN)
  return()
endif()

# No release breaks a program, so the soname does not follow the version.
set(tenon_soversion 0)
add_library(tenon SHARED ${tenon_all_objects})
add_library(tenon::tenon ALIAS tenon)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tenon PRIVATE $<BUILD_INTERFACE:tenon_internal>)
set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${tenon_soversion})
if(WIN32)
  target_sources(tenon PRIVATE ${PROJECT_BINARY_DIR}/tenon.def)
elseif(NOT APPLE)
  # Handles, with their threads and callbacks, may outlive the plug-in that brought the library in.
  target_link_options(tenon PRIVATE LINKER:-z,nodelete)
  # The library's calls of its own public functions need no PLT.
  target_link_options(tenon PRIVATE LINKER:-Bsymbolic-functions)
endif()
