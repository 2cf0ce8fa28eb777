"""The `inforsi` command."""

import pkgutil

import click

# Each subcommand's `module:function` in `inforsi.commands`.
SUBCOMMANDS = {
    "audit": "audit:audit_command",
    "doctor": "doctor:check_setup",
    "export": "export:export_study",
    "judge": "judge:validate_solution",
    "replay": "replay:replay_command",
    "report": "report:generate_report",
    "run": "run:run_command",
    "solve": "solve:solve_command",
    "sql": "sql:query_study",
    "status": "status:print_status",
    "task": "task:manage_tasks",
}


class LazyGroup(click.Group):
    """Imports a subcommand's module on first use, to keep startup fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(f"inforsi.commands.{SUBCOMMANDS[cmd_name]}")
        return command

    def invoke(self, ctx: click.Context) -> object:
        from inforsi.pipeline.runner.exit_status import exit_on_user_error

        with exit_on_user_error():
            return super().invoke(ctx)


@click.group(cls=LazyGroup)
@click.version_option(package_name="inforsi")
def main() -> None:
    """Improve a program with a team of model researchers, and see why it is better."""
