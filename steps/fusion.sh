# shellcheck shell=bash
# What train_fusion.sh and apply_fusion.sh share.

# score_files FILE-OR-DIR...: sets the array "scores", and "inputs", which adds the tables of durations beside them.
score_files() {
  local file table
  scores=() inputs=()
  for file; do
    absolute file
    if [ -d "$file" ]; then file=$file/scores; fi
    scores+=("$file") inputs+=("$file")
    for table in "${file%/*}"/{model,test}2num_frames; do
      if [ -f "$table" ]; then inputs+=("$table"); fi
    done
  done
}
