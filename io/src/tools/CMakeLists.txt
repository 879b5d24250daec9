set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS study/review_page.html)
file(READ study/review_page.html review_page)
configure_file(study/review_page_template.cpp.in review_page_template.cpp @ONLY)

target_sources(tileseg_io PRIVATE
  ensemble_folders.cpp
  folder_work.cpp
  mask_alignment.cpp
  mask_folder.cpp
  pass_trial.cpp
  postprocess_masks.cpp
  saved_members.cpp
  write_result.cpp
  evaluation/evaluate_masks.cpp
  evaluation/metric_tables.cpp
  evaluation/nearest_point.cpp
  evaluation/summary_file.cpp
  evaluation/surface_areas.cpp
  evaluation/surface_distances.cpp
  study/case_description.cpp
  study/cohort_table.cpp
  study/describe_masks.cpp
  study/doubts.cpp
  study/findings.cpp
  study/pairing.cpp
  study/review_page.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/review_page_template.cpp
  totalsegmentator/chosen_task.cpp
  totalsegmentator/class_statistics.cpp
  totalsegmentator/nifti_masks.cpp
  totalsegmentator/result_files.cpp
  totalsegmentator/run_report.cpp
  totalsegmentator/totalsegmentator.cpp)
set_source_files_properties(totalsegmentator/run_report.cpp TARGET_DIRECTORY tileseg_io PROPERTIES
  COMPILE_DEFINITIONS TILESEG_VERSION="${PROJECT_VERSION}")
