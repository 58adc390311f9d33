#!/usr/bin/env bash
# One action (features, train, enroll or score) of a calibrated fusion of other systems, or the calibration of one.
# Its weights are learned on trials among the background speakers, scored by systems that were trained without them.
# usage: fusion_system.sh [options] <action> <protocol> <exp> <system>
conditions=    # those to run, separated by spaces; unset, all
components=    # the systems to fuse; the first one's VAD gives the durations
system_dir=    # a directory of further NAME.conf files
prior=0.5      # the target prior at which calibration matters most
durations=true # let the weights follow the durations
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/dispatch.sh
. "$(dirname "$0")/dispatch.sh"
action=$1 protocol=$2 exp=$3 system=$4
absolute protocol exp
configs=("${configs[@]:0:${#configs[@]}-2}") # the last is this system's own, and not for its parts
read -ra systems <<<"$components"
[ ${#systems[@]} -gt 0 ] || die "components= names no system"

# folders NAME: sets the array "folders" to that folder of each component.
folders() {
  folders=()
  for name in "${systems[@]}"; do folders+=("$exp/$name/$1"); done
}

for name in "${systems[@]}"; do run_system "$action" "$name"; done
case $action in
  train)
    for name in "${systems[@]}"; do run_system crossfit "$name"; done
    folders folds
    "$steps/train_fusion.sh" "${parallel[@]}" --prior "$prior" --durations "$durations" \
      "${folders[0]}/trials" "$exp/$system/models" "${folders[@]}"
    ;;
  score)
    listed=$(sat list-conditions "--conditions=$conditions" "$protocol")
    while read -r -u 3 condition _; do
      folders "$condition"
      "$steps/apply_fusion.sh" "${parallel[@]}" "$exp/$system/models" "$protocol/trials/$condition" \
        "$exp/$system/$condition" "${folders[@]}"
    done 3<<<"$listed"
    ;;
esac
