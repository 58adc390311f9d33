#!/usr/bin/env bash
# Computes cepstra and voice activity, and writes feats.scp, vad.scp and utt2num_frames into the data directory.
# usage: make_features.sh [options] <data> <log-dir> <feat-dir>
feature_type=mfcc   # or lpcc
mfcc_config=        # Kaldi's --name=value lines; unset, conf/mfcc.conf if there is one
lpcc_config=        # the same for LPC cepstra; unset, conf/lpcc.conf if there is one
vad_config=         # the same for voice activity; unset, conf/vad.conf if there is one
compress=false      # store features in Kaldi's lossy form
keep_features=false # keep a feats.scp that was made elsewhere, and add only what is missing
keep_vad=           # true keeps a vad.scp made elsewhere; unset, unless --vad-config replaces it along with its features
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
data=$1 log_dir=$2 dir=$3
absolute data log_dir dir
need "$data"

case $feature_type in
  mfcc) cepstra_config=$mfcc_config ;;
  lpcc) cepstra_config=$lpcc_config ;;
  *) die "--feature-type must be mfcc or lpcc, not '$feature_type'" ;;
esac
if [[ -z $cepstra_config && -f conf/$feature_type.conf ]]; then cepstra_config=conf/$feature_type.conf; fi
asked_for_vad=$vad_config
if [[ -z $vad_config && -f conf/vad.conf ]]; then vad_config=conf/vad.conf; fi
absolute cepstra_config vad_config

# Two data directories of one name may share a feature directory.
data=$(cd "$data" && pwd -P)
mkdir -p "$dir"
dir=$(cd "$dir" && pwd -P)
name=${data##*/}_$(cksum <<<"$data" | cut -d ' ' -f 1)
stamp=$dir/.$name
is_foreign() { [ -f "$data/$1.scp" ] && ! grep -qF "/$1_$name." "$data/$1.scp"; }

# Augmented data brings the clean VAD and no features. A VAD of its noisy audio would call everything speech.
[[ $keep_vad =~ ^(|true|false)$ ]] || die "--keep-vad takes true or false, not '$keep_vad'"
if [[ -z $keep_vad && -n $asked_for_vad ]] && is_foreign feats && ! $keep_features; then keep_vad=false; fi
vad_is_kept=false
if is_foreign vad && ${keep_vad:-true}; then vad_is_kept=true; fi
if $vad_is_kept && [ -z "$keep_vad" ]; then say "keeping $data/vad.scp; --keep-vad false computes it anew"; fi

outputs=("$data/utt2num_frames")
if $keep_features && is_foreign feats; then
  if $vad_is_kept; then exit 0; fi
  inputs=("$data/feats.scp")
  command=(compute-vad "scp:$data/feats.scp" "ark,scp:$dir/vad_$name.JOB.ark,$dir/vad_$name.JOB.scp")
  tables=(vad)
else
  inputs=("$data/wav.scp" "$cepstra_config")
  command=("compute-$feature_type" "--config=$cepstra_config" "--compress=$compress" "scp:$data/wav.scp"
    "ark,scp:$dir/feats_$name.JOB.ark,$dir/feats_$name.JOB.scp")
  tables=(feats)
  if [ -f "$data/segments" ]; then
    inputs+=("$data/segments") command+=("--segments=$data/segments")
  fi
  if ! $vad_is_kept; then
    tables+=(vad) command+=("--write-vad=ark,scp:$dir/vad_$name.JOB.ark,$dir/vad_$name.JOB.scp")
  fi
fi

[ -w "$data" ] || die "$data is read-only; copy its tables with 'pykaldi-sat copy-data', and run this on the copy"
for table in "${tables[@]}"; do
  outputs+=("$data/$table.scp")
  if is_foreign "$table"; then mkdir -p "$data/.backup" && cp "$data/$table.scp" "$data/.backup/"; fi
done

option_names=(feature_type compress) # the files count by their content, and the rest by what they led to
label=$data leftovers=$dir/.feats_$name # other data may be writing here too
begin "$dir" "${inputs[@]}" "$vad_config"
run_all "features_$name" "${command[@]}" "--config=$vad_config" "--write-num-frames=$dir/frames_$name.JOB"
merge "$data/utt2num_frames" "$dir/frames_$name"
for table in "${tables[@]}"; do merge "$data/$table.scp" "$dir/${table}_$name" .scp; done
finish
