# shellcheck shell=bash disable=SC2154
# What the two papers' studies share: each defines its variants as systems, and hands them to run.sh.

protocol=$1 exp=$2
absolute protocol exp
need "$protocol/conditions"
recipe=${steps%/*}
mkdir -p "$exp/systems"
defined=

# define NAME BASE SETTING...: a system that is BASE, of conf/systems/, with these settings changed.
define() {
  { cat "$recipe/conf/systems/$2.conf"; printf '%s\n' "${@:3}"; } >"$exp/systems/$1.conf"
  defined+=" $1"
}

# run PROTOCOL EXP OPTION...: runs the systems defined since the last call, as far as their scores.
run() {
  "$recipe/run.sh" "${configs[@]}" "${parallel[@]}" --stage "$stage" --stop-stage 4 \
    --system-dir "$exp/systems" --systems "$defined" --protocol "$1" --exp "$2" "${@:3}"
  defined=
}

# compare_on_channels NAME[:BASELINE]...: runs the defined systems on every condition of the protocol, and reports.
compare_on_channels() {
  run "$protocol" "$exp"
  sat report-channels -- "$protocol" "$exp" "$@"
  say "$exp/REPORT.md"
}
