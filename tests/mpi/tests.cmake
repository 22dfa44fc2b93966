# Two and three ranks of MPICH, which talk through shared memory and loopback only.
find_program(TENON_MPIRUN NAMES mpirun.mpich mpiexec.hydra)
if(NOT TARGET tenon_mpi OR NOT TENON_MPIRUN OR TENON_SANITIZE MATCHES "thread")
  if(DEFINED ENV{CI} AND NOT CMAKE_CROSSCOMPILING AND NOT TENON_SANITIZE MATCHES "thread")
    message(FATAL_ERROR "CI must run the MPI tests, which need MPICH")
  endif()
  return()
endif()

add_executable(mpi_ranks mpi/ranks.c)
target_link_libraries(mpi_ranks PRIVATE tenon_testing tenon_mpi)

add_test(NAME mpi/exports
         COMMAND ${PROJECT_SOURCE_DIR}/tests/project/exports.sh ${PROJECT_SOURCE_DIR}/mpi/include $<TARGET_FILE:tenon_mpi>)
set_tests_properties(mpi/exports PROPERTIES LABELS package)

function(add_mpi_test name ranks)
  add_test(NAME mpi/${name} COMMAND ${TENON_MPIRUN} -launcher fork -localhost 127.0.0.1 -hosts 127.0.0.1 -iface lo -n ${ranks} ${ARGN})
  # MPICH's own start-up leaks, so here the sanitizer looks only for bad accesses.
  set_tests_properties(mpi/${name} PROPERTIES TIMEOUT 120 ENVIRONMENT "UCX_TLS=self,sm;TENON_THREADS=1;ASAN_OPTIONS=detect_leaks=0")
endfunction()

add_mpi_test(two_ranks 2 $<TARGET_FILE:mpi_ranks>)
add_mpi_test(three_ranks 3 $<TARGET_FILE:mpi_ranks>)

if(TARGET classifier_mpi)
  # Two ranks split each of one process's batches in half, so they must report what it does.
  add_mpi_test(classifier_matches_one_process 2 ${CMAKE_CURRENT_LIST_DIR}/matches.sh $<TARGET_FILE:classifier> $<TARGET_FILE:classifier_mpi>)
  add_mpi_test(classifier_on_uneven_shards 3 $<TARGET_FILE:classifier_mpi> --epochs 8)
  set_tests_properties(mpi/classifier_on_uneven_shards PROPERTIES PASS_REGULAR_EXPRESSION "epoch 8 of 8: [^\n]* accuracy [89][0-9]\\.")
endif()
