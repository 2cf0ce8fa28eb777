"""One module per `inforsi` subcommand. Slow imports are deferred until the command runs."""
