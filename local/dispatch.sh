# shellcheck shell=bash disable=SC2154
# From a system's name to the script that runs it, for run.sh and for systems made of others. It reads their variables.

recipe=${steps%/*}

# check_names FILE: a misspelt setting would run the defaults under another name.
check_names() {
  local name
  while read -r name; do
    grep -q "^$name=" "$recipe/run.sh" "$steps/lib.sh" "$recipe"/local/{*_system,reproduce_*}.sh ||
      die "$1 sets $name, which nothing reads; see local/*_system.sh --help"
  done < <(sed -n 's/^[^a-z#]*\([a-z_0-9]*\)=.*/\1/p' "$1" | grep -vx family)
}

# system_config NAME: sets "config" to the system's file.
system_config() {
  config=$system_dir/$1.conf
  [[ -n $system_dir && -f $config ]] || config=$recipe/conf/systems/$1.conf
  [[ -f $config && $1 != */* ]] || die "there is no system '$1'; see $recipe/conf/systems"
  check_names "$config"
}

# run_system ACTION NAME: the system's own file wins over any --config.
run_system() {
  local family config more=()
  system_config "$2"
  family=$(sed -n 's/^.\{0,3\}family=\([a-z]*\).*/\1/p' "$config")
  [ -f "$recipe/local/${family}_system.sh" ] || die "$config needs a line family=jfa, family=compact or family=fusion"
  if [ "$family" = fusion ]; then more=(--system-dir "$system_dir"); fi
  "$recipe/local/${family}_system.sh" "${configs[@]}" --config "$config" "${parallel[@]}" \
    "${more[@]}" --conditions "$conditions" "$1" "$protocol" "$exp" "$2"
}
