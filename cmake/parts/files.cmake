# The libraries behind the file formats and tokenizers. Each is optional: without it, its formats name the package to install.

# Sets TENON_HAVE_<part> if library `name` is found. TENON_WITH_<part>=OFF leaves it out. A file format's library
# is followed by its packages, Debian's and Homebrew's.
function(tenon_find_file_library part header name job)
  option(TENON_WITH_${part} "Use lib${name} for ${job}, if it is found" ON)
  set(found FALSE)
  if(TENON_WITH_${part})
    find_path(TENON_${part}_INCLUDE_DIR ${header})
    find_library(TENON_${part}_LIBRARY ${name})
    if(TENON_${part}_INCLUDE_DIR AND TENON_${part}_LIBRARY)
      set(found TRUE)
    endif()
  endif()
  if(TENON_WITH_${part} AND NOT found)
    set(missing_jobs "${missing_jobs}\n  lib${name}, for ${job}" PARENT_SCOPE)
    set(missing_debian "${missing_debian} ${ARGV4}" PARENT_SCOPE)
    set(missing_homebrew "${missing_homebrew} ${ARGV5}" PARENT_SCOPE)
  endif()
  if(NOT found)
    message(STATUS "Tenon is built without lib${name}, and so without ${job}")
  endif()
  set(TENON_HAVE_${part} ${found} CACHE INTERNAL "")
endfunction()

# Links those of the parts that were found to `target`, and defines their TENON_HAVE_<part> in `sources`.
function(tenon_use_file_libraries target scope sources)
  foreach(part IN LISTS ARGN)
    if(TENON_HAVE_${part})
      target_include_directories(${target} SYSTEM ${scope} ${TENON_${part}_INCLUDE_DIR})
      target_link_libraries(${target} ${scope} ${TENON_${part}_LIBRARY})
      set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_DEFINITIONS TENON_HAVE_${part})
    endif()
  endforeach()
endfunction()

set(missing_jobs "")
tenon_find_file_library(ZLIB zlib.h z "gzipped files" zlib1g-dev zlib)
tenon_find_file_library(LIBZIP zip.h zip ".npz files" libzip-dev libzip)
tenon_find_file_library(JANSSON jansson.h jansson "tokenizer.json and .safetensors files" libjansson-dev jansson)
tenon_find_file_library(LIBCSV csv.h csv "CSV files" libcsv-dev libcsv)
tenon_find_file_library(PCRE2 pcre2.h pcre2-8 "byte-level tokenizers" libpcre2-dev pcre2)
tenon_find_file_library(UTF8PROC utf8proc.h utf8proc "tokenizers that normalise Unicode" libutf8proc-dev utf8proc)

# pip hides the output of a build that succeeds, so its user would learn of a missing format only on opening a file.
set(for_pip OFF)
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  set(for_pip ON)
endif()
option(TENON_REQUIRE_FORMATS "Fail if a file format's library is missing" ${for_pip})
if(TENON_REQUIRE_FORMATS AND missing_jobs)
  message(FATAL_ERROR "Tenon's file formats need these libraries:${missing_jobs}\n"
                      "Install them with one of:\n  apt install${missing_debian}\n  brew install${missing_homebrew}\n"
                      "To go without, give pip:\n  --config-settings cmake.define.TENON_REQUIRE_FORMATS=OFF")
endif()

file(GLOB format_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/io/*.c ${PROJECT_SOURCE_DIR}/src/base/json.c
     ${PROJECT_SOURCE_DIR}/src/base/model_files.c ${PROJECT_SOURCE_DIR}/src/text/*.c ${PROJECT_SOURCE_DIR}/src/language/*.c)
tenon_use_file_libraries(tenon_internal INTERFACE "${format_sources}" ZLIB LIBZIP JANSSON LIBCSV PCRE2 UTF8PROC)
