# The libraries behind the file formats. Each is optional: without it, its formats name the package to install.

# Links library `name` if it is found, and defines TENON_HAVE_<part>. TENON_WITH_<part>=OFF leaves it out.
function(tenon_file_library part header name job)
  option(TENON_WITH_${part} "Use lib${name} for ${job}, if it is found" ON)
  if(TENON_WITH_${part})
    find_path(TENON_${part}_INCLUDE_DIR ${header})
    find_library(TENON_${part}_LIBRARY ${name})
  endif()
  if(NOT (TENON_WITH_${part} AND TENON_${part}_INCLUDE_DIR AND TENON_${part}_LIBRARY))
    message(STATUS "Tenon is built without lib${name}, and so without ${job}")
    return()
  endif()
  target_include_directories(tenon_internal SYSTEM INTERFACE ${TENON_${part}_INCLUDE_DIR})
  target_link_libraries(tenon_internal INTERFACE ${TENON_${part}_LIBRARY})
  set_property(SOURCE ${sources_of_formats} APPEND PROPERTY COMPILE_DEFINITIONS TENON_HAVE_${part})
  set(TENON_HAVE_${part} TRUE PARENT_SCOPE)
endfunction()

file(GLOB sources_of_formats CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/io/*.c)
tenon_file_library(ZLIB zlib.h z "gzipped files")
tenon_file_library(LIBZIP zip.h zip ".npz files")
tenon_file_library(JANSSON jansson.h jansson ".safetensors files")
tenon_file_library(LIBCSV csv.h csv "CSV files")
