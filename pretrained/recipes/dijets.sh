#!/bin/sh
# Rebuild the shipped dijet sample, the resonant studies and the `dijets` atlas. Every step resumes.
#
#     sh pretrained/recipes/dijets.sh WORK_FOLDER 'CATHODE_FOLDER/innerdata_*.npy'
#
# EFFORT=paper trains as the paper does, which takes days on a CPU.
# This runs every seed of the effort; curves.json lists those that were run for the shipped results.
set -eu
work=$1 lhco=$2 effort=${EFFORT:-reduced}
shipped=$(cd "$(dirname "$0")/../jetlens_pretrained" && pwd)
results=$shipped/studies/resonant

jetlens simulate dijets -o "$work/dijets" --delphes --seed 3 --workers 2 \
    --sample QCD=250000 --sample Wprime=30000
jetlens study dijet-table "$work/dijets" -o "$shipped/samples/dijets.parquet" --overwrite
jetlens study dijet-agreement "$lhco" -o "$results/agreement.json" --overwrite

jetlens study resonant --effort "$effort" -o "$work/lhco" --part idealised --sample "$lhco"
jetlens study resonant --effort "$effort" -o "$work/study"
jetlens study resonant-trials -o "$work/study"
jetlens study resonant-trials -o "$work/study" --trials 0 --method cwola-paper
jetlens study resonant-trials -o "$work/study" --trials 0 --method tree-anode
cp "$work/lhco/curves.json" "$results/lhco-curves.json"
cp "$work"/study/*.json "$results"

jetlens study dijet-atlas "$work/dijets" --effort "$effort" --fits "$work/study" -o "$work/dijets.atlas" \
    --compact 16 --overwrite
# The shipped kinds are those of the constituents that are stored, so anyone can assign them again.
jetlens add-kinds "$work/dijets.atlas" --overwrite
rm -rf "$shipped/atlases/dijets"
cp -r "$work/dijets.atlas" "$shipped/atlases/dijets"
