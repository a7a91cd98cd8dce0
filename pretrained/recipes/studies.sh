#!/bin/sh
# Rebuild the shipped results of the embedding paper and of breadth, the `toy` atlas and the `digits` embedder.
#
#     sh pretrained/recipes/studies.sh WORK_FOLDER MNIST_FOLDER
#
# MNIST_FOLDER holds t10k-images-idx3-ubyte.gz and t10k-labels-idx1-ubyte.gz.
set -eu
work=$1 mnist=$2
recipes=$(cd "$(dirname "$0")" && pwd)
shipped=$recipes/../jetlens_pretrained
mkdir -p "$work" "$shipped/studies/embedding"

study() { jetlens study "$@" -o "$work" --overwrite; }

study digits sklearn "$mnist" --recipe "$recipes/digits.toml"
study toy --recipe "$recipes/toy.toml"
study toy --recipe "$recipes/toy.toml" --generator simple
study distortion
study stability

jetlens simulate jets -o "$work/jets" --delphes --seed 1 --shard-size 4000 \
    --sample QCD=8000 --sample 2p80=8000 --sample 2p400=8000 --sample 3p80=8000 --sample 3p400=8000
jetlens train "$work/jets" --recipe "$recipes/transformer.toml" -o "$work/transformer" --overwrite
study comparison --embedder "$work/transformer"

cp "$work"/*.json "$shipped/studies/embedding"
jetlens study breadth --whole probes -o "$shipped/studies" --overwrite
rm -rf "$shipped/embedders/digits" "$shipped/atlases/toy"
cp -r "$work/embedder" "$shipped/embedders/digits"
cp -r "$work/toy-realistic.atlas" "$shipped/atlases/toy"
