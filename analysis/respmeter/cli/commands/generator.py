"""`respmeter bench` and `respmeter memtier`, for the list of commands: main() hands them over before Typer starts."""

import typer

app = typer.Typer()
app.command("bench", help="Run the load generator with redis-benchmark's flags.")(lambda: None)
app.command("memtier", help="Run the load generator with memtier_benchmark's flags.")(lambda: None)
