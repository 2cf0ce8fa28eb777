from pathlib import Path

import click


@click.command()
@click.argument("source")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option(
    "--write",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the recording to this new JSON file instead of replaying it.",
)
@click.option("--about", default="", help="With --write: a one-line description of its origin.")
def replay_command(
    source: str, overrides: tuple[str, ...], output_path: Path | None, about: str
) -> None:
    """Replay a recorded study, with real runs and no model.

    SOURCE is a study directory, a JSON file or the name of a bundled recording.
    """
    import inforsi
    from inforsi.eval.replay.from_ledger import build_recording
    from inforsi.eval.replay.player import replay_recording
    from inforsi.eval.replay.recording import load_recording

    path = Path(source)
    default_overrides = [f"name={path.resolve().name.removesuffix('.json')}-replay"]
    if output_path and (overrides or not path.is_dir()):
        raise click.UsageError("--write takes a study directory, and no KEY=VALUE.")
    if path.is_dir():
        with inforsi.Ledger.open(path) as ledger:
            recording = build_recording(ledger, about)
            if not ledger.history.frozen.task_is_bundled:
                default_overrides.append(f"task={path / 'task'}")
    else:
        recording = load_recording(source)
    if output_path:
        recording.write_file(output_path)
        click.echo(
            f"Wrote {len(recording.duties)} duties to {output_path}, labelled {recording.label}."
        )
        return
    with inforsi.stop_on_signals() as stop_event:
        result = replay_recording(
            recording, [*default_overrides, *overrides], stop_event, [inforsi.show_progress]
        )
    lines = [f"\nA replay of a {recording.label} recording, in {result.directory}."]
    if assignment := result.assignment:
        lines += [
            f"{member} has {entry}, choice {assignment.ranks[member]}."
            for member, entry in assignment.entries.items()
        ]
    inforsi.print_output("\n".join([*lines, *result.score_changes]))
    if result.divergences:
        raise inforsi.Stopped(
            "\n  ".join(["The replay diverged from the recording.", *result.divergences])
        )
    click.echo("The replay matched the recording.")
