target_sources(tileseg_io PRIVATE
  batch.cpp
  batch_inputs.cpp
  block_budget.cpp
  block_run.cpp
  block_store.cpp
  case_pipeline.cpp
  case_run.cpp
  earlier_results.cpp
  job_queue.cpp
  latest_run.cpp
  memory_budget.cpp
  output_folder.cpp
  overwrite_order.cpp
  recipe.cpp
  report_writer.cpp
  scan_run.cpp
  session.cpp
  turnstile.cpp
  cohort/part_reports.cpp
  cohort/retry_manifest.cpp
  cohort/slurm.cpp
  cohort/status.cpp)
set_source_files_properties(report_writer.cpp TARGET_DIRECTORY tileseg_io PROPERTIES
  COMPILE_DEFINITIONS TILESEG_VERSION="${PROJECT_VERSION}")
