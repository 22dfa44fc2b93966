# The CUDA back end needs no toolkit to build. Its kernels, and the formulas that it shares with the CPU, go into the
# library as text for NVRTC.
if(EMSCRIPTEN)
  return()
endif()
file(GLOB cuda_texts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/cuda/kernels/*)
list(APPEND cuda_texts base/inline.h tensor/convert.h backend/maths.h backend/slopes.h backend/slopes.inc backend/philox.h
     backend/complex_arithmetic.inc backend/complex_maths.h)

foreach(file IN LISTS cuda_texts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${file})
  file(READ src/${file} text)
  # Comments and indentation would only take space.
  string(REGEX REPLACE "/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" " " text "${text}")
  string(REGEX REPLACE " +" " " text "${text}")
  string(REGEX REPLACE " ?\n[ \n]*" "\n" text "${text}")
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  string(APPEND cuda_names "\"${file}\",\n")
  string(APPEND cuda_arrays "(const char[]){${bytes}0},\n")
endforeach()
file(CONFIGURE OUTPUT generated/cuda_headers.h CONTENT
     "static const char *const header_names[] = {\n${cuda_names}};\nstatic const char *const header_texts[] = {\n${cuda_arrays}};\n")
target_include_directories(tenon_objects SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
