# A user's project: it fetches Tenon from TENON_URL if that is set, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.21)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 17)
enable_testing()

if(TENON_URL)
  include(FetchContent)
  FetchContent_Declare(tenon GIT_REPOSITORY ${TENON_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tenon)
else()
  find_package(tenon 0.1 REQUIRED)
endif()

foreach(language c cpp)
  foreach(library tenon static)
    add_executable(${language}_${library} consumer.${language})
    target_link_libraries(${language}_${library} PRIVATE tenon::${library})
  endforeach()
endforeach()

add_executable(label_propagation label_propagation.c)
target_link_libraries(label_propagation PRIVATE tenon::tenon)
