# Where a library is left out, these tests expect its formats to say so.
foreach(part ZLIB LIBZIP JANSSON LIBCSV)
  if(TENON_HAVE_${part})
    foreach(program test_io_archives test_io_csv test_io_files)
      target_compile_definitions(${program} PRIVATE TENON_HAVE_${part})
    endforeach()
  endif()
endforeach()
