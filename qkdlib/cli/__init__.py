"""The `qkdlib` command. Each command imports what it needs, so that `--help` is quick."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__
from .options import read_settings, with_settings

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """Distil a classical network into a quantum one."""
    if version or not context.invoked_subcommand:
        print(f"qkdlib {__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
@with_settings
def distill(
    context: typer.Context,
    out: Annotated[Path, Option(help="The folder for the results.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run that is in the folder.")] = False,
    **options: Any,
) -> None:
    """Train a student without and with a teacher, and its control."""
    settings = read_settings(context, options)
    with _on_interrupt(f"The finished students are kept in {out}; run the command again to go on."):
        from ..sweep.comparison import compare
        from .report import as_text, draw

        summary = compare(settings, out, draw, overwrite)
    print(
        f"\n{as_text(summary)}\n\nThe models, history.csv, confusion.csv and learning-curves.png are in {out}"
    )


@app.command()
def predict(
    model: Annotated[str, Argument(help="A .keras file, or mnist, fashion-mnist or mnist-single-photon.")],
    inputs: Annotated[list[Path], Argument(help="Images, folders of images, tables, .npy or .npz files.")],
    out: Annotated[Path | None, Option(help="Write a CSV file, in place of printing.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that file if it exists.")] = False,
) -> None:
    """Classify new images or rows, by class name."""
    if out and out.resolve() in [path.resolve() for path in (Path(model), *inputs)]:
        raise ValueError(
            f"{out} is one of the inputs, which not even --overwrite replaces. Choose another --out."
        )
    if out and out.suffix.lower().startswith(".xls"):
        raise ValueError(f"--out writes a CSV file, which Excel opens. Name it {out.stem}.csv.")
    if out and out.exists() and not overwrite:
        raise ValueError(f"{out} exists. Choose another --out, or add --overwrite.")
    if out and not out.parent.is_dir():
        raise ValueError(f"There is no folder {out.parent} to write {out.name} in.")
    from .._support.spreadsheet import write_csv
    from ..classify import classify
    from ..models.saving import load_student

    table = classify(load_student(model), inputs)
    if out:
        write_csv(table, out)
    else:
        for name, label, probability, _, warning in table.itertuples(index=False):
            print(f"{name}\t{label}\t{probability:.3f}\t{warning}".rstrip())


@app.command()
def sweep(
    file: Annotated[Path, Argument(help="A TOML file: fixed settings at the top, lists under [grid].")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    keep: Annotated[bool, Option("--keep", help="Store each model and its test predictions.")] = False,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
) -> None:
    """Run a grid of settings, skipping the runs already stored."""
    with _on_interrupt(f"The finished runs are in {out}; run the command again to go on."):
        from .. import run_sweep

        table = run_sweep(file, out, keep=keep, scheduler=scheduler)
    failed, flagged = (table[column].fillna("").astype(bool).sum() for column in ("error", "warning"))
    print(f"{len(table) - failed} of {len(table)} runs finished. The table is {out / 'results.csv'}")
    if flagged:
        _say("Warning", f"{flagged} run(s) are not what they may seem: see the column `warning`.")
    if failed:
        raise ValueError(f"{failed} run(s) failed: see the column `error`.")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gets one line, and no traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
        try:
            return app(arguments, prog_name="qkdlib", standalone_mode=False) or 0
        except (ValueError, OSError, FloatingPointError, MemoryError) as error:
            _say("Error", str(error) or "Out of memory. Use less data or a smaller circuit.")
            return 1
        except Exception as error:
            if not hasattr(error, "format_message"):  # Typer does not export its usage errors' base class
                raise
            _say("Error", error.format_message())
            return 2


@contextmanager
def _on_interrupt(advice: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _say("Interrupted", advice)
        raise typer.Exit(130) from None


def _say(kind: str, message: Any) -> None:
    print(f"{kind}: {' '.join(str(message).split())}", file=sys.stderr)
