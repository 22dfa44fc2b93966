# The target `accuracy` prints each real function's worst error. The tests do the same with few samples.
add_executable(measure_accuracy ${CMAKE_CURRENT_LIST_DIR}/measure.c)
target_link_libraries(measure_accuracy PRIVATE tenon_testing)
add_custom_target(accuracy COMMAND measure_accuracy 256 USES_TERMINAL)
add_kernel_test(accuracy measure_accuracy 1)
