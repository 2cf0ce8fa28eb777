# @package _global_
study: packing26
task: packing26
