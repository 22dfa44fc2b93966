# The record of the command. `make abi` checks those of C, and pytest that of Python.
if(TARGET tenon_command)
  add_test(NAME compatibility/command COMMAND ${CMAKE_CURRENT_LIST_DIR}/command.sh ${tenon_command_path})
endif()
