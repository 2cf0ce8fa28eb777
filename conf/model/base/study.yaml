# @package _global_
# The study settings of every preset that uses a model.
max_tokens: 10000000
