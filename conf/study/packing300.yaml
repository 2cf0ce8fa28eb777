# @package _global_
study: packing300
task: packing300
