# Two programs compare a GPU with the CPU. The target gpu_tests runs them on a real one, and ctest on doubles of NVIDIA's
# libraries, which need a C++ compiler at run time.
add_custom_target(gpu_tests COMMAND cuda_kernels COMMAND cuda_table USES_TERMINAL)
foreach(name kernels table)
  add_executable(cuda_${name} cuda/${name}.c)
  target_link_libraries(cuda_${name} PRIVATE tenon_testing)
endforeach()

find_program(TENON_HOST_CXX NAMES c++ g++ clang++)
if(TENON_TEST_CORE_ONLY OR NOT TENON_HOST_CXX OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING OR TENON_SANITIZE MATCHES "thread")
  return()
endif()

set(TENON_CHECK_NVRTC OFF CACHE BOOL "Also put each generated kernel through the real NVRTC, for sm_80 and sm_90")
set(real_nvrtc "")
if(TENON_CHECK_NVRTC)
  find_library(TENON_NVRTC NAMES nvrtc libnvrtc.so.13 PATHS /usr/local/cuda/lib64 REQUIRED)
  set(real_nvrtc ${TENON_NVRTC})
endif()

set(doubles ${CMAKE_CURRENT_BINARY_DIR}/cuda_doubles)
function(add_double source library version)
  add_library(double_${source} SHARED cuda/double/${source}.c)
  target_include_directories(double_${source} PRIVATE .)
  target_compile_options(double_${source} PRIVATE -Wno-missing-prototypes)
  set_target_properties(double_${source} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${doubles} C_VISIBILITY_PRESET default)
  add_dependencies(cuda_kernels double_${source})
  add_dependencies(cuda_table double_${source})
endfunction()
add_double(driver cuda 1)
add_double(compiler nvrtc 13)
add_double(blas cublas 13)
target_link_libraries(double_blas PRIVATE double_driver)
target_compile_definitions(double_compiler PRIVATE REAL_NVRTC="${real_nvrtc}")
# The C++ wrappers around the C library's headers would take most of each compilation.
string(JOIN " " kernel_compiler ${TENON_HOST_CXX} -x c++ -std=c++17 -w -pipe -shared -fPIC -nostdinc++ -nostdlib
       -fno-exceptions -ffp-contract=off -fsanitize=alignment -fsanitize-undefined-trap-on-error
       -I${PROJECT_SOURCE_DIR}/src -include ${CMAKE_CURRENT_LIST_DIR}/double/device.h)
target_compile_definitions(double_driver PRIVATE KERNEL_COMPILER="${kernel_compiler}")

# The table compiles hundreds of kernels, so only the unsanitized build runs it.
set(on_doubles kernels)
if(NOT TENON_SANITIZE)
  list(APPEND on_doubles table)
endif()
foreach(name IN LISTS on_doubles)
  add_test(NAME cuda/${name} COMMAND cuda_${name})
  set_tests_properties(cuda/${name} PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${doubles};TENON_TEST_DOUBLE=1" COST 100)
endforeach()
