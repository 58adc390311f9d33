# shellcheck shell=bash
# What every script shares: options, job launch, and knowing whether work is already done.
#
# A script opens with a comment that holds its "usage:" line, sets one variable for each option, and then sources
# this file, which leaves only the positional arguments in "$@".

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)); then
  echo "${0##*/}: ERROR: this is bash $BASH_VERSION; put bash 4.4 or later first on the PATH" >&2
  exit 1
fi

nj=$(getconf _NPROCESSORS_ONLN) # parallel jobs
cmd=                            # how to launch them, as in Kaldi: run.pl, "slurm.pl --mem 4G"; unset, on this machine
stage=0                         # skip the work numbered below this
configs=()
label=
leftovers=
log_dir=
stamp=
shard=
outputs=()

step=${0##*/}
steps=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)

if [ -f ./path.sh ]; then
  # shellcheck source=/dev/null
  . ./path.sh
fi
set -euo pipefail
export LC_ALL=C

say() { printf '%s: %s\n' "$step" "$*" >&2; }
die() { say "ERROR: $*"; exit 1; }

# absolute VARIABLE...: makes each a full path, so that no name can pass for an option or a pipe.
absolute() {
  local _name
  for _name; do
    [[ -z ${!_name} || ${!_name} == /* ]] || printf -v "$_name" '%s/%s' "$PWD" "${!_name#./}"
    [[ ${!_name} != ?*/ ]] || printf -v "$_name" %s "${!_name%/}"
  done
}

find_python() {
  if [ -n "${PYKALDI_SAT_PYTHON:-}" ]; then python=$PYKALDI_SAT_PYTHON
  elif [ -f "$steps/.python" ]; then read -r python <"$steps/.python"
  elif [ -f "$steps/../.venv/.installed" ]; then python=$steps/../.venv/bin/python
  else python=$(command -v python3) || die "there is no python3 on the PATH"
  fi
}
find_python

sat() { "$python" -m pykaldi_sat "$@"; }

# --- Options

header=$(sed '/lib\.sh"$/,$d' "$0")
option_names=() switches=()
while IFS= read -r line; do
  if [[ $line =~ ^([a-z_0-9]+)= ]]; then option_names+=("${BASH_REMATCH[1]}"); fi
  if [[ $line =~ ^([a-z_0-9]+)=(true|false)\  ]]; then switches+=("${BASH_REMATCH[1]}"); fi
  if [[ $line == '# usage: '* ]]; then usage_line=$line num_arguments=${line//[^<]/}; fi
done <<<"$header"

usage() {
  sed -n '/^# shellcheck/d; s/^# \{0,1\}//p; /^#$/p' <<<"$header"
  printf '\noptions, with their defaults:\n'
  { grep '^[a-z_0-9]*=' <<<"$header" || true; grep -E '^(nj|cmd|stage)=' "${BASH_SOURCE[0]}" | sed "s/\$(.*ONLN)/$nj/"; } |
    awk '{ i = index($0, "="); name = substr($0, 1, i - 1); gsub("_", "-", name); split(substr($0, i + 1), part, / *# /)
           printf "  --%-32s %s\n", name " " (part[1] == "" ? "\"\"" : part[1]), part[2] }'
  printf '  --%-32s %s\n' 'config FILE' 'read options from shell assignments, name=value'
}

read_config() {
  [ -f "$1" ] || die "there is no file $1 for --config"
  local _text
  _text=$(tr -d '\r' <"$1")
  _text=${_text#$'\xef\xbb\xbf'}
  if grep -q '^[[:space:]]*--' <<<"$_text"; then
    die "$1 holds --name=value lines, but --config takes name=value; give it to --mfcc-config or --vad-config"
  fi
  eval "$_text"
  configs+=(--config "$1")
}

set_option() {
  local _name=${1#--}
  _name=${_name//-/_}
  [[ $1 != *=* ]] || die "write '${1%%=*} ${1#*=}': scripts take an option's value as the next word"
  [[ " nj cmd stage ${option_names[*]:-} " == *" $_name "* ]] || die "there is no option $1; see --help"
  printf -v "$_name" %s "$2"
}

# The command line wins over every --config, so it is applied last.
given=() command_line=("$@")
while [[ $# -gt 0 && ($1 == --* || $1 == -h) ]]; do
  if [[ $1 == --help || $1 == -h ]]; then usage; exit 0; fi
  [[ $# -ge 2 || $1 == *=* ]] || die "$1 needs a value"
  if [ "$1" = --config ]; then read_config "$2"; elif [[ $1 == *=* ]]; then set_option "$1" ''; else given+=("$1" "$2"); fi
  shift 2
done
for ((i = 0; i < ${#given[@]}; i += 2)); do set_option "${given[i]}" "${given[i + 1]}"; done
for i in "${switches[@]}"; do # scripts run them as commands
  [[ ${!i} == true || ${!i} == false ]] || die "--${i//_/-} takes true or false, not '${!i}'"
done

if [[ $# -lt ${#num_arguments} || ($# -gt ${#num_arguments} && $usage_line != *...) ]]; then
  usage >&2
  die "expected ${#num_arguments} argument(s) after the options, found $#"
fi

# whole_numbers VARIABLE...: bash would evaluate anything else as an expression.
whole_numbers() {
  local _name
  for _name; do
    [[ ${!_name} =~ ^(0|-?[1-9][0-9]{0,8})$ ]] || die "--${_name//_/-} takes a whole number, not '${!_name}'"
  done
}
whole_numbers nj stage
[ "$nj" -ge 1 ] || die "--nj must be at least 1"
# shellcheck disable=SC2034 # for scripts that call other steps
parallel=(--nj "$nj" --cmd "$cmd")

# quietly COMMAND...: runs a pykaldi-sat command here, and shows only its warnings and errors.
quietly() { { sat "$@" 2>&1 >&3 | { grep -v '^INFO' || true; } >&2; } 3>&1; }

# flags VARIABLE...: sets the array "flags" to --name=value for each, as the commands take them.
flags() {
  local _name
  flags=()
  for _name; do flags+=("--${_name//_/-}=${!_name}"); done
}

need() {
  local _path
  for _path; do [[ -z $_path || -e $_path ]] || die "$_path does not exist; check the path, or run the step that makes it"; done
}

# --- Jobs

# One job on this machine needs no launcher.
run_here() { bash "$4" >"${2%.JOB.log}.1.log" 2>&1 </dev/null; }

# run_jobs COUNT NAME COMMAND...: runs a pykaldi-sat command through $cmd, with logs in $log_dir. The command goes into
# a script, so that the launcher, which pastes its arguments into a shell, sees none of the user's paths but that one.
run_jobs() {
  local _count=$1 _stem=$log_dir/$2 _launcher=("$python" -m pykaldi_sat launch) _job _logs=()
  shift 2
  if [ -n "$cmd" ]; then
    local _unsafe='JOB|[][[:space:]"'\''\`$&|;<>()*?{}]'
    [[ ! $_stem =~ $_unsafe ]] ||
      die "Kaldi's launchers cannot take the space, shell character or JOB in $log_dir; move it, or leave --cmd unset"
    read -ra _launcher <<<"$cmd"
  elif [ -z "$shard" ]; then
    _launcher=(run_here)
  fi
  mkdir -p "$log_dir"
  rm -f "$_stem".[0-9]*.log
  {
    printf 'exec'
    printf ' %q' "$python" -m pykaldi_sat "$@"
    printf '%s\n' "$shard"
  } >"$_stem.sh"
  for ((_job = 1; _job <= _count; _job++)); do _logs+=("$_stem.$_job.log"); done
  if ! "${_launcher[@]}" "JOB=1:$_count" "$_stem.JOB.log" bash "$_stem.sh" JOB; then
    _job=$({ grep -slE '^(ERROR|Traceback)' "${_logs[@]}" || grep -sL 'INFO .* done' "${_logs[@]}" || true; } | sed -n 1p)
    if [ -n "$_job" ]; then tail -n 10 "$_job" >&2; fi
    die "a job failed; see ${_job:-$_stem.*.log}"
  fi
  { grep -sh '^WARNING' "${_logs[@]}" || true; } | sort -u >&2
}
run_one() { run_jobs 1 "$@"; }
run_all() { shard=" --job=\"\$1\" --num-jobs=$nj" run_jobs "$nj" "$@"; }

# parts PREFIX [SUFFIX]: sets the array "parts" to each job's file.
parts() {
  local _job
  parts=()
  for ((_job = 1; _job <= nj; _job++)); do parts+=("$1.$_job${2:-}"); done
}

# merge TABLE PREFIX [SUFFIX]: joins the jobs' parts of a table, which appears whole or not at all.
merge() {
  parts "$2" "${3:-}"
  sort -k1,1 "${parts[@]}" >"${1%/*}/.${1##*/}.$$.partial"
  mv "${1%/*}/.${1##*/}.$$.partial" "$1"
  rm "${parts[@]}"
}

# --- Work that is already done

# begin DIR INPUT...: ends the script if the files in the array "outputs" were made from these inputs and the same
# options, and are untouched. Otherwise it removes them, so that nothing stale outlives a failure.
begin() {
  local _dir=$1 _name _now
  shift
  need "$@"
  for _name; do
    [[ ! $_dir/info.json -ef $_name && ! $_dir/info.json -ef $_name/info.json && ! $_dir/final.dubm -ef $_name ]] ||
      die "$_dir holds one of this step's inputs; give a new directory"
  done
  : "${log_dir:=$_dir/log}" "${stamp:=$_dir/.${step%.sh}}"
  local _inputs=("$@")
  for _name in "${option_names[@]}"; do _inputs+=("$_name=${!_name}"); done
  _now=$(sat fingerprint --num-outputs=${#outputs[@]} -- "${outputs[@]}" "${_inputs[@]}" "step=$step")
  inputs_digest=${_now% *}
  if [[ -f $stamp.done && $(<"$stamp.done") == "$_now" ]]; then exit 0; fi
  if [[ $stage -gt 0 && ! (-f $stamp.begun && $(<"$stamp.begun") == "$inputs_digest $nj") ]]; then
    die "the work below --stage $stage in $_dir is missing, or had other inputs, options or --nj; leave --stage out"
  fi
  say "${label:-$_dir}"
  mkdir -p "$_dir"
  rm -f "$stamp.done" "${outputs[@]}" "${leftovers:-$_dir/.}"*.partial
  echo "$inputs_digest $nj" >"$stamp.begun"
}

finish() {
  local _now
  _now=$(sat fingerprint --num-outputs=${#outputs[@]} -- "${outputs[@]}")
  echo "$inputs_digest ${_now#* }" >"$stamp.done"
}
