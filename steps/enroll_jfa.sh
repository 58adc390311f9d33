#!/usr/bin/env bash
# Enrols each speaker from one session or many. The directory also gets a copy of the JFA model.
# usage: enroll_jfa.sh [options] <jfa-dir> <enroll-data> <model-dir>
per=speaker  # what gets a model: speaker, session or utterance
utt2session= # the sessions, if not the data directory's
stats_dir=   # the data's statistics, if already accumulated
boundaries=  # fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER; unset, as the model was trained
posteriors=  # rspecifier of frame posteriors to use in place of the UBM's
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
jfa_dir=$1 data=$2 dir=$3
absolute jfa_dir data dir utt2session stats_dir

outputs=("$dir/models.scp" "$dir/factors.scp" "$dir/speakers")
begin "$dir" "$jfa_dir"/{final.jfa,final.dubm,info.json} "$data" "$utt2session" "$stats_dir"
rm -f "$dir"/models.[0-9]*.ark
flags "${option_names[@]}"
run_all enroll enroll-jfa "${flags[@]}" "$jfa_dir" "$data" "$dir"
merge "$dir/models.scp" "$dir/models" .scp
merge "$dir/factors.scp" "$dir/factors" .scp
merge "$dir/speakers" "$dir/speakers"
finish
