# @package _global_
hydra:
  launcher:
    # One week, as the local executor does not restart a job that times out.
    timeout_min: 10080
