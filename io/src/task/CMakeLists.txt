# The built-in tasks are compiled in, so that the library needs no files beside it.
file(GLOB task_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/models/tasks/*/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${task_files})
foreach(file IN LISTS task_files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND task_rows "\n{\"${name}\", R\"task(${text})task\"},")
endforeach()
configure_file(steps/built_in_tasks.cpp.in built_in_tasks.cpp @ONLY)

target_sources(tileseg_io PRIVATE
  block_plan.cpp
  block_walk.cpp
  model_set.cpp
  replica_pool.cpp
  task.cpp
  task_memory.cpp
  task_run.cpp
  steps/load_steps.cpp
  steps/step_costs.cpp
  steps/step_reader.cpp
  steps/step_run.cpp
  steps/task_file.cpp
  steps/weights.cpp
  steps/zoom.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/built_in_tasks.cpp)
set_source_files_properties(steps/zoom.cpp TARGET_DIRECTORY tileseg_io PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off)
