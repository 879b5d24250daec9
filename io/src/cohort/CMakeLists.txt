target_sources(tileseg_io PRIVATE part_reports.cpp retry_manifest.cpp slurm.cpp status.cpp)
