# SLEEF: vectorised forms of the real functions that Tenon does not compute itself. Without it they come from libm.
option(TENON_SLEEF "Use SLEEF if it is found" ON)
if(NOT TENON_SLEEF)
  return()
endif()

find_path(SLEEF_INCLUDE_DIR sleef.h)
find_library(SLEEF_LIBRARY sleef)
if(SLEEF_INCLUDE_DIR AND SLEEF_LIBRARY)
  set_source_files_properties(src/cpu/kernels/sleef.c PROPERTIES COMPILE_DEFINITIONS TENON_SLEEF)
  target_include_directories(tenon_internal SYSTEM INTERFACE ${SLEEF_INCLUDE_DIR})
  target_link_libraries(tenon_internal INTERFACE ${SLEEF_LIBRARY})
endif()
