# The `tenon` command, built as a user's program would be: against the public API alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tenon_command ${sources})
target_link_libraries(tenon_command PRIVATE tenon m)
set_target_properties(tenon_command PROPERTIES OUTPUT_NAME tenon)

tenon_find_file_library(LIBPNG png.h png "tenon plot")
tenon_use_file_libraries(tenon_command PRIVATE "${sources}" JANSSON LIBPNG)

if(TENON_INSTALL)
  install(TARGETS tenon_command)
  install(FILES tenon.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
