find_package(BZip2 REQUIRED)
find_package(EXPAT REQUIRED)
find_path(BLOSC_INCLUDE_DIR blosc.h REQUIRED)
find_library(BLOSC_LIBRARY blosc REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
# DCMTK's own package file insists on all of its tools and libraries, of which these two suffice.
find_path(DCMTK_INCLUDE_DIR dcmtk/dcmdata/dcdatset.h REQUIRED)
find_library(DCMTK_DCMDATA_LIBRARY dcmdata REQUIRED)
find_library(DCMTK_OFSTD_LIBRARY ofstd REQUIRED)
target_sources(tileseg_io PRIVATE
  boxed_samples.cpp
  captured_messages.cpp
  data_file.cpp
  data_header.cpp
  deflater.cpp
  formats.cpp
  gipl.cpp
  itk_image_io.cpp
  length_units.cpp
  meta_image.cpp
  nrrd.cpp
  png.cpp
  sparse_gzip.cpp
  stored_image.cpp
  unpack.cpp
  bmp/bmp.cpp
  bmp/packed_bitmap.cpp
  dicom/dicom_directory.cpp
  dicom/dicom_encoding.cpp
  dicom/dicom_file.cpp
  dicom/dicom_folder.cpp
  dicom/dicom_header.cpp
  dicom/dicom_pixels.cpp
  dicom/dicom_selection.cpp
  dicom/dicom_series.cpp
  dicom/dicom_text.cpp
  dicom/dicom_writer.cpp
  dicom/series_choice.cpp
  dicom/series_index.cpp
  dicom/series_selector.cpp
  dicom/studies.cpp
  nifti/nifti.cpp
  nifti/nifti_geometry.cpp
  npz/npz_reader.cpp
  npz/npz_writer.cpp
  tiff/ome_xml.cpp
  tiff/tiff_description.cpp
  tiff/tiff_reader.cpp
  tiff/tiff_writer.cpp
  zarr/array_metadata.cpp
  zarr/codecs.cpp
  zarr/ome_zarr_reader.cpp
  zarr/ome_zarr_writer.cpp
  zarr/zarr_volume.cpp)
target_include_directories(tileseg_io SYSTEM PRIVATE ${BLOSC_INCLUDE_DIR} ${DCMTK_INCLUDE_DIR}
                                                     ${ZSTD_INCLUDE_DIR})
target_link_libraries(tileseg_io PRIVATE BZip2::BZip2 ${DCMTK_DCMDATA_LIBRARY}
                                         ${DCMTK_OFSTD_LIBRARY} EXPAT::EXPAT ${BLOSC_LIBRARY}
                                         ${ZSTD_LIBRARY})
