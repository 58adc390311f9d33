# shellcheck shell=bash
# What every script shares: Kaldi's conventions for options, and finding Python.
#
# A script opens with a comment that holds its "usage:" line, and then sources this file, which leaves only the
# positional arguments in "$@". Before that it either sets one variable for each of its options, or names in "tool" the
# command whose options it takes; these then come back in the array "options". So each default stands once.

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)); then
  echo "${0##*/}: ERROR: this is bash $BASH_VERSION; put bash 4.4 or later first on the PATH" >&2
  exit 1
fi

nj=$(getconf _NPROCESSORS_ONLN) # parallel jobs
cmd=                            # how to launch them, as in Kaldi: run.pl, "slurm.pl --mem 4G"; unset, on this machine
stage=0                         # skip the work numbered below this
configs=() options=()

step=${0##*/}
steps=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
conf=${steps%/*}/conf
if [ -d "$steps/conf/systems" ]; then conf=$steps/conf; fi # as sat/, inside a Kaldi recipe

if [ -f ./path.sh ]; then
  # shellcheck source=/dev/null
  . ./path.sh
fi
set -euo pipefail
export LC_ALL=C PYKALDI_SAT_SHOW=${PYKALDI_SAT_SHOW:-steps}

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

need() {
  local _path
  for _path; do [[ -z $_path || -e $_path ]] || die "$_path does not exist; check the path, or run the step that makes it"; done
}

# whole_numbers VARIABLE...: bash would evaluate anything else as an expression.
whole_numbers() {
  local _name
  for _name; do
    [[ ${!_name} =~ ^(0|-?[1-9][0-9]{0,8})$ ]] || die "--${_name//_/-} takes a whole number, not '${!_name}'"
  done
}

# --- Python

find_python() {
  if [ -n "${PYKALDI_SAT_PYTHON:-}" ]; then python=$PYKALDI_SAT_PYTHON
  elif [ -f "$steps/.python" ]; then read -r python <"$steps/.python"
  elif [ -f "$steps/../.venv/.installed" ]; then python=$steps/../.venv/bin/python
  else python=$(command -v python3) || die "there is no python3 on the PATH"
  fi
}
find_python

# -P keeps the user's own random.py, say, from standing in for Python's.
sat() { "$python" -P -m pykaldi_sat "$@"; }

# run_tool ARGUMENT...: becomes the script's command, so that a signal to the script reaches it.
run_tool() { exec "$python" -P -m pykaldi_sat "$own_tool" "${options[@]}" -- "$@"; }

# --- Options

header=$(sed '1d; /lib\.sh"$/,$d' "$0")
option_names=(nj cmd stage) switches=() own_tool=''
while IFS= read -r line; do
  if [[ $line =~ ^tool=([a-z-]+) ]]; then own_tool=${BASH_REMATCH[1]}
  elif [[ $line =~ ^([a-z_0-9]+)= ]]; then option_names+=("${BASH_REMATCH[1]}")
  fi
  if [[ $line =~ ^([a-z_0-9]+)=(true|false)\  ]]; then switches+=("${BASH_REMATCH[1]}"); fi
  if [[ $line == '# usage: '* ]]; then usage_line=$line num_arguments=${line//[^<]/}; fi
done <<<"$header"

usage() {
  sed -n '/^# shellcheck/d; s/^# \{0,1\}//p' <<<"$header"
  echo
  if [ -n "$own_tool" ]; then sat "$own_tool" --help=script; return; fi
  echo 'options, with their defaults:'
  { grep '^[a-z_0-9]*=' <<<"$header" || true; grep -E '^(nj|cmd|stage)=' "${BASH_SOURCE[0]}" | sed "s/\$(.*ONLN)/$nj/"; } |
    awk '{ i = index($0, "="); name = substr($0, 1, i - 1); gsub("_", "-", name); split(substr($0, i + 1), part, / *# /)
           printf "  --%-29s %s\n", name " " (part[1] == "" || part[1] == "()" ? "\"\"" : part[1]), part[2] }'
  printf '  --%-29s %s\n' 'config FILE' 'read options from shell assignments, name=value'
}

read_config() {
  [ -f "$1" ] || die "there is no file $1 for --config"
  configs+=(--config "$1") options+=("--shell-config=$1")
  [ -z "$own_tool" ] || return 0
  local _text
  _text=$(tr '\r' '\n' <"$1")
  _text=${_text#$'\xef\xbb\xbf'}
  if grep -q '^[[:space:]]*--' <<<"$_text"; then die "$1 holds --name=value lines, but --config takes name=value"; fi
  trap 'die "${configs[-1]} is not made of name=value lines; quote a value that has spaces"' ERR
  eval "$_text"
  trap - ERR
}

# An option whose variable is an array may be repeated.
set_option() {
  local _name=${1#--}
  _name=${_name//-/_}
  [[ $1 != *=* ]] || die "write '${1%%=*} ${1#*=}': scripts take an option's value as the next word"
  if [ -n "$own_tool" ]; then options+=("$1=$2"); return; fi
  [[ " ${option_names[*]} " == *" $_name "* && $_name != *' '* ]] || die "there is no option $1; see --help"
  local -n _variable=$_name
  if grep -q "^$_name=()" <<<"$header"; then _variable+=("$2"); else printf -v "$_name" %s "$2"; fi
}

# The command line wins over every --config, so it is applied last.
given=()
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
whole_numbers nj stage
[ "$nj" -ge 1 ] || die "--nj must be at least 1"
parallel=(--nj "$nj" --cmd "$cmd")
