#!/usr/bin/env bash
# Makes a protocol directory of one condition, named eval, out of links to your data.
# usage: link_protocol.sh [options] <train-data> <enroll-data> <test-data> <trials> <protocol>
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
train=$1 enroll=$2 test=$3 trials=$4 dir=$5
absolute train enroll test trials dir
need "$train" "$enroll" "$test" "$trials"

for name in train enroll test; do
  [[ $stage -le 1 || ${!name} -ef $dir/data/$name ]] || die "${!name} is new to this experiment; leave --stage out"
done
mkdir -p "$dir/data" "$dir/trials"
ln -sfn "$train" "$dir/data/train"
ln -sfn "$enroll" "$dir/data/enroll"
ln -sfn "$test" "$dir/data/test"
ln -sfn "$trials" "$dir/trials/eval"
echo 'eval enroll test' >"$dir/conditions"
