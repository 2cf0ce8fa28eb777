# @package _global_
hydra:
  launcher:
    # A job that times out is requeued, and resumes from its ledger.
    timeout_min: 240
    max_num_timeout: 20
    # One for a run, whose limit is wall-clock time, and one for the study and its light checks.
    cpus_per_task: 2
