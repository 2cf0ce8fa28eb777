"""Many studies from one command, as a Hydra multirun.

`command` holds the sweep's lease and starts `multirun`, in which Hydra's launcher runs a `job` for
each unfinished study, locally or on a cluster. Each job starts a `worker`, which runs the study
while the lease is held. The lease is released whenever the command exits, even on SIGKILL.
"""
