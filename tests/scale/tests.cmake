# Too large for every run, so it is only built there. The target huge_tests runs it.
add_executable(test_scale_huge ${CMAKE_CURRENT_LIST_DIR}/huge.c)
target_link_libraries(test_scale_huge PRIVATE tenon_testing)
add_custom_target(huge_tests COMMAND test_scale_huge USES_TERMINAL)
