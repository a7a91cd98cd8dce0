#!/bin/sh
# Rebuild the shipped dijet samples, the prior `prongs`, the resonant studies and
# the `dijets` atlas. Every step resumes.
#
#     sh pretrained/recipes/dijets.sh WORK_FOLDER 'CATHODE_FOLDER/innerdata_*.npy'
#
# EFFORT=paper trains as the paper does, which takes days on a CPU.
# This also retunes with 4 noise features, which the shipped curves.json leaves out.
# The atlas and the study of the real rows keep the cheaper effort `reduced`.
set -eu
work=$1 lhco=$2 effort=${EFFORT:-standard}
shipped=$(cd "$(dirname "$0")/../jetlens_pretrained" && pwd)
results=$shipped/studies/resonant

jetlens simulate dijets -o "$work/dijets" --delphes --seed 3 --workers 2 \
    --sample QCD=250000 --sample Wprime=30000
jetlens study dijet-table "$work/dijets" -o "$shipped/samples/dijets.parquet" --overwrite
jetlens study dijet-agreement "$lhco" -o "$results/agreement.json" --overwrite

for signal in Threeprong Fourprong Darkshower; do
    jetlens simulate dijets -o "$work/$signal" --delphes --seed 4 --sample $signal=3000
    name=$(echo $signal | tr '[:upper:]' '[:lower:]')
    jetlens study dijet-table "$work/$signal" -o "$shipped/samples/dijets-$name.parquet" --overwrite
done

signals="Wprime Threeprong Fourprong Darkshower Bosons Tops Fourandtwo Sixprong Quarkandboson Gluons Twoprong Fiveprong Semivisible"
jetlens simulate dijets -o "$work/wide" --mass 2800 5000 --delphes --seed 3 --shard-size 2000 --workers 2 \
    --sample QCD=218000 $(printf -- '--sample %s=2000 ' $signals)
python "$(dirname "$0")/prongs.py" "$work/prongs" "$work/wide"
# The prior has seen none of these shards.
jetlens study dijet-table "$work"/wide/QCD-0006?.parquet "$work"/wide/QCD-0007[01].parquet "$work"/wide/Wprime-* \
    --feature particles --bits 7 -o "$shipped/samples/dijets-features.parquet" --overwrite
python "$(dirname "$0")/reach_tables.py" "$work/wide" "$work/tables"
cp "$shipped/samples/dijets.parquet" "$work/tables"

jetlens study resonant --effort reduced -o "$work/lhco" --part idealised --sample "$lhco"
jetlens study resonant --effort "$effort" -o "$work/study" --test "$lhco"
jetlens study resonant-signals -o "$work/study"
jetlens study resonant-signals -o "$work/study" --noise 64 --only wprime --only weak-wprime
cp "$work/lhco/curves.json" "$results/lhco-curves.json"
cp "$work"/study/*.json "$results"

jetlens study dijet-atlas "$work/dijets" --effort reduced --fits "$work/atlas-fits" -o "$work/dijets.atlas" \
    --compact 16 --overwrite
# The shipped kinds are those of the constituents that are stored, so anyone can assign them again.
jetlens add-kinds "$work/dijets.atlas" --overwrite
rm -rf "$shipped/atlases/dijets"
cp -r "$work/dijets.atlas" "$shipped/atlases/dijets"
