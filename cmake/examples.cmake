# Each examples/<name>.c is the program <name>, built as a user's would be: against the public API alone.
file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(file IN LISTS examples)
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE tenon m)
  target_compile_definitions(${name} PRIVATE DIGITS_FOLDER="${PROJECT_SOURCE_DIR}/examples/data/digits")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
