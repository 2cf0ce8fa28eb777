# @package _global_
study: thomson
task: thomson
task_settings:
  sizes: [16, 37, 38, 42, 47, 54, 59, 64, 77, 88, 100, 122] # any of these
  seconds: 8 # the time budget for each size
