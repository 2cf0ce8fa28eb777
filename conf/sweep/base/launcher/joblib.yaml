# @package _global_
hydra:
  launcher:
    # Studies mostly wait for their models, and their runs queue for the machine's cores.
    n_jobs: 8
    # The studies of a batch would run sequentially while another worker is idle.
    batch_size: 1
