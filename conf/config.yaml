# docs/configuration.md explains each key.
defaults:
  - _self_
  - sandbox: local
  - model: none
  - study: null

study: null
task: null
task_settings: {}
name: null # the study, or else the task, and the model: packing26-none
root: studies
seed: null # derived from the study's id
start_from: null
until: null
target: null
advice: null
language: English
dev_entry: false
toolbox: false

researchers: 3
discussions: 2
runs: 13
batch_limit: 2
proposal_limit: 1
factor_limit: 3
confirm_runs: 3
evidence_share: 0.5
turn_limit: 30
check_limit: 8
max_tokens: null
max_cost: null
concurrency: 8

members: {}
