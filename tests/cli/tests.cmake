# The command from end to end. Where a library is left out, the tests expect the package to be named.
if(TARGET tenon_command)
  add_executable(test_command cli/command.c)
  add_dependencies(test_command tenon_command)
  target_link_libraries(test_command PRIVATE tenon_testing)
  target_compile_definitions(test_command PRIVATE COMMAND_PATH="$<TARGET_FILE:tenon_command>")
  tenon_use_file_libraries(test_command PRIVATE cli/command.c LIBZIP JANSSON LIBCSV LIBPNG)
  add_test(NAME cli/command COMMAND test_command)
endif()
