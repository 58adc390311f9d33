#!/usr/bin/env bash
# Wrote stored.tar.gz. Run it from a checkout of commit 2d35401, the release of format 1, with its tests installed:
#   bash /path/to/make.sh /path/to/stored.tar.gz
set -euo pipefail
checkout=$PWD archive=$1 python=${PYKALDI_SAT_PYTHON:-$PWD/.venv/bin/python}
export PYTHONPATH=$checkout:$checkout/tests
step() { "$checkout/steps/$1.sh" --nj 2 "${@:2}"; }
mkdir /tmp/format1 && cd /tmp/format1
"$python" -c 'import pathlib, support; support.write_feature_protocol(pathlib.Path("."), 6, 3, frames=48)'

step train_ubm --delta-order 1 --cmn-window 30 --num-iters 2 data/train 4 ubm
step train_jfa --speaker-rank 3 --session-rank 2 --within-rank 2 --num-iters 2 ubm data/train jfa
step train_jfa --speaker-rank 3 --session-rank 2 --within-rank 2 --num-iters 2 --shrinkage 0.1 --posterior-scale 0.4 \
  ubm data/train joint
step accumulate_stats jfa data/test stats
for model in jfa joint; do step enroll_jfa $model data/enroll ${model}_speakers; done
step train_compact_models --num-gauss 2 --num-states 2 data/enroll compact
step train_pooled_model --num-gauss 2 --num-states 2 --compact-models compact data/enroll pooled

step score_jfa --cohort data/train jfa_speakers data/test trials/eval scores/jfa
step score_jfa --scoring cosine joint_speakers data/test trials/eval scores/joint
step score_compact compact pooled data/test trials/eval scores/compact
step train_fusion trials/eval fusion scores/jfa scores/compact
step apply_fusion fusion trials/eval scores/fused scores/jfa scores/compact

rm -r ./*/log scores/*/log scores/jfa/cohort jfa/stats joint/stats
tar --format=posix --owner=0 --group=0 -czf "$archive" .
rm -r /tmp/format1
