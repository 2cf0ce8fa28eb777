# @package _global_
# The variance of a result across seeds: doit study=packing26 sweep=seeds
hydra:
  sweeper:
    params:
      seed: 1,2,3,4
