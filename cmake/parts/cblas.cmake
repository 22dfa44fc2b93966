# CBLAS for large matrix products. Only Apple's Accelerate is on by default: it reaches matrix units that Tenon's
# own kernels cannot. BLA_VENDOR chooses among other libraries.
if(APPLE)
  set(cblas_by_default ON)
else()
  set(cblas_by_default OFF)
endif()
option(TENON_CBLAS "Hand large matrix products to CBLAS" ${cblas_by_default})

if(TENON_CBLAS AND APPLE AND NOT BLA_VENDOR)
  target_compile_definitions(tenon_internal INTERFACE TENON_CBLAS TENON_ACCELERATE ACCELERATE_NEW_LAPACK)
  target_link_libraries(tenon_internal INTERFACE "-framework Accelerate")
elseif(TENON_CBLAS)
  find_package(BLAS REQUIRED)
  find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
  target_compile_definitions(tenon_internal INTERFACE TENON_CBLAS)
  target_include_directories(tenon_internal SYSTEM INTERFACE ${CBLAS_INCLUDE_DIR})
  target_link_libraries(tenon_internal INTERFACE ${BLAS_LIBRARIES})
endif()
