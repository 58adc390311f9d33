#!/usr/bin/env bash
# Writes a protocol directory for a corpus, unless it is there already.
# usage: prepare_protocol.sh [options] <protocol>
corpus=synthetic # synthetic, librispeech, or folder for any speaker/session/*.wav tree
corpus_dir=      # where the corpus is; LibriSpeech is downloaded if this is empty
trial_list=      # for a folder: lines of "1 a/b/c.wav d/e/f.wav", as VoxCeleb has, in place of our conditions
synthetic_options= # for pykaldi-sat prepare-synthetic
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
dir=$1
absolute dir corpus_dir trial_list

case $corpus in
  synthetic) read -ra command <<<"prepare-synthetic $synthetic_options" ;;
  librispeech | folder)
    [ -n "$corpus_dir" ] || die "--corpus $corpus needs a --corpus-dir"
    command=("prepare-$corpus" "$corpus_dir")
    ;;
  *) die "--corpus must be synthetic, librispeech or folder, not '$corpus'" ;;
esac
if [ -n "$trial_list" ]; then
  [ "$corpus" = folder ] || die "a trial list goes with --corpus folder"
  command+=("--trial-list=$trial_list")
fi
if [ "$corpus" = librispeech ]; then sat download-librispeech "$corpus_dir"; fi
need "$corpus_dir"

# shellcheck disable=SC2034 # it counts as an option, so that added or changed audio is noticed
listing=$(if [ -n "$corpus_dir" ]; then find -L "$corpus_dir" -type f -exec ls -lLn {} + | sort | cksum; fi)
option_names+=(listing)
outputs=("$dir/conditions")
begin "$dir"
rm -f "$dir/synthetic" "$dir/session2book"
run_one prepare "${command[@]}" "$dir"
finish
