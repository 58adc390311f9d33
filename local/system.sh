# shellcheck shell=bash disable=SC2154,SC2034
# What the scripts of all systems share. It reads their variables.
#
# Work lands in $exp/shared under a name made from its settings. Systems that agree on those settings
# therefore pass the same directory to a step, and the step finds its work done.

action=$1 protocol=$2 exp=$3 system=$4
absolute protocol exp
recipe=${steps%/*}
[[ $action =~ ^(features|train|crossfit|enroll|score)$ ]] || die "there is no action $action; see --help"

names=() enrolls=() tests=()
listed=$(sat list-conditions "--conditions=$conditions" "$protocol")
while read -r name enroll test; do names+=("$name") enrolls+=("$enroll") tests+=("$test"); done <<<"$listed"

# each FUNCTION ITEM...: calls it once for each distinct item. Many items on this machine run side by side with one job
# each, which saves starting and merging more. None may depend on another.
each() {
  local item items running=0 failed=0
  mapfile -t items < <(printf '%s\n' "${@:2}" | awk '!seen[$0]++')
  if [[ -n $cmd || $nj -eq 1 || ${#items[@]} -lt $((2 * nj)) ]]; then
    for item in "${items[@]}"; do "$1" "$item"; done
    return
  fi
  for item in "${items[@]}"; do
    if [ $running -lt "$nj" ]; then ((++running)); else wait -n || failed=1; fi
    if [ $failed -eq 1 ]; then break; fi
    { trap - INT; parallel=(--nj 1); "$1" "$item" 2>&1 | cat >&2; } & # the pipe keeps progress bars from overlapping
  done
  if [ $failed -eq 1 ]; then wait; exit 1; fi
  for ((; running > 0; running--)); do wait -n || failed=1; done
  [ $failed -eq 0 ] || exit 1
}

# step NAME ARGUMENT...: runs one of steps/ with our jobs.
step() { "$steps/$1.sh" "${parallel[@]}" "${@:2}"; }

# options VARIABLE...: sets the array "options" to --name value for each, as the steps take them.
options() {
  local _name
  options=()
  for _name; do options+=("--${_name//_/-}" "${!_name}"); done
}

# digest WORD...: a short name for these settings.
digest() { printf '%08x' "$(printf '%s\n' "$@" | cksum | cut -d ' ' -f 1)"; }

whole_numbers cohort_pieces

# The protocol's own directories are never written to. Features go with copies of their tables.
view=$front_end
if [ "$vad" != vad ]; then view=$front_end-$vad; fi
data=$exp/data/$view
shared=$exp/shared/$view

# features_of SET: what the user supplied is kept, and the rest is made, or made again if its settings have changed.
features_of() {
  local source=$protocol/data/$1 plain=$exp/data/$front_end/$1 has_features=false has_vad=false dropped=vad.scp
  if [ -f "$source/feats.scp" ]; then has_features=true; fi
  if [ -f "$source/vad.scp" ]; then has_vad=true dropped=; fi
  if $has_features && $has_vad; then
    quietly copy-data "$source" "$data/$1"
    return
  fi
  quietly copy-data "$source" "$plain"
  step make_features --keep-features $has_features --keep-vad $has_vad --feature-type "$type" "--$type-config" "$settings" \
    --vad-config "$recipe/conf/vad.conf" "$plain" "$exp/features/$front_end/log" "$exp/features/$front_end"
  if [ "$view" != "$front_end" ]; then # the same features with another VAD
    quietly copy-data "--without=$dropped" "$plain" "$data/$1"
    step make_features --keep-features true --keep-vad $has_vad --vad-config "$recipe/conf/$vad.conf" \
      "$data/$1" "$exp/features/$view/log" "$exp/features/$view"
  fi
}

make_features() {
  local type=mfcc settings=$exp/features/$front_end/front_end.conf rate
  if [[ $front_end == lpcc* ]]; then type=lpcc; fi
  need "$recipe/conf/$front_end.conf" "$recipe/conf/$vad.conf"
  rate=$(sat choose-rate "$protocol/data/train")
  mkdir -p "${settings%/*}"
  { echo "--sample-frequency=$rate"; sed $'1s/^\xef\xbb\xbf//' "$recipe/conf/$front_end.conf"; } >"$settings"
  features_of train
  each features_of "${enrolls[@]}" "${tests[@]}"
}

# link_models DIR: shows where this system's share of the work lies.
link_models() { mkdir -p "$exp/$system" && ln -sfn "../${1#"$exp"/}" "$exp/$system/models"; }

# The cohort is the start of each background session, in 1,500 pieces at most.
cohort=
if [ "$norm" != none ]; then cohort=$shared/cohort-${cohort_pieces}x$cohort_seconds; fi
cut_cohort() {
  [ -n "$cohort" ] || return 0
  quietly cut-data "--max-pieces=$cohort_pieces" --max-sessions=$((1500 / cohort_pieces)) \
    "$data/train" "$cohort" "$cohort_seconds"
}

# Scores trials among background speakers for calibration, each by this same system trained without their fold.
crossfit() {
  local fold dir=$exp/$system/folds action table
  quietly prepare-folds "$data/train" "$shared/folds"
  for fold in 1 2; do
    for action in features train enroll score; do
      "$0" "${command_line[@]:0:${#command_line[@]}-4}" --conditions '' --per speaker \
        $action "$shared/folds/$fold" "$shared/folds/$fold/exp" "$system"
    done
  done
  mkdir -p "$dir"
  cat "$shared"/folds/[12]/trials/fold >"$dir/trials"
  for table in scores model2num_frames test2num_frames; do
    cat "$shared"/folds/[12]/exp/"$system/fold/$table" >"$dir/$table"
  done
}
