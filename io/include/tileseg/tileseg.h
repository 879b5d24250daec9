// All of the C++ API that needs only the standard library.
//
//   tileseg::Predictor predictor(tileseg::load_model_folder("MODEL").model);
//   const tileseg::Image scan = tileseg::make_image(voxels, {depth, height, width}, {2, 0.8, 0.8});
//   const tileseg::LabelMap labels = predictor.predict(scan).labels;
#pragma once

#include "tileseg/batch.h"
#include "tileseg/blocks.h"
#include "tileseg/cohort.h"
#include "tileseg/dataset.h"
#include "tileseg/describe.h"
#include "tileseg/dicom.h"
#include "tileseg/doctor.h"
#include "tileseg/inspect.h"
#include "tileseg/model_choice.h"
#include "tileseg/model_input.h"
#include "tileseg/pass_trial.h"
#include "tileseg/postprocessing.h"
#include "tileseg/predictor.h"
#include "tileseg/resources.h"
#include "tileseg/results.h"
#include "tileseg/scan.h"
#include "tileseg/session.h"
#include "tileseg/task_files.h"
#include "tileseg/totalsegmentator.h"
