# @package _global_
# Whether more researchers find more in the same runs: doit study=packing26 sweep=team_size
hydra:
  sweeper:
    params:
      researchers: 1,2,3,5
      seed: 1,2
