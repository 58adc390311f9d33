# shellcheck shell=bash
# How run.sh launches jobs. Empty runs them on this machine. On a cluster, name Kaldi's launcher:
#   export train_cmd="slurm.pl --mem 4G"
export train_cmd=
