#!/bin/bash
# Segments a cohort with a job array; `tileseg` must be on PATH. Options that are given to sbatch
# outrank those below, and the script's own arguments go to `tileseg predict`:
#
#   sbatch --array=0-99 --gres=gpu:1 predict.sbatch -m MODEL -i scans -o results
#   tileseg status results -o again.csv
#
#SBATCH --job-name=tileseg
#SBATCH --array=0-9
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=tileseg-%A_%a.log

# With exec, Slurm's SIGTERM reaches tileseg, which stops within a tile and writes its report.
exec tileseg predict --shard slurm --threads "$SLURM_CPUS_PER_TASK" "$@"
