# A product's plan is not exported.
target_sources(test_cpu_plans PRIVATE ${tenon_all_objects})
target_link_libraries(test_cpu_plans PRIVATE tenon_internal)
