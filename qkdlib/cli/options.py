"""The options of `qkdlib distill`, made from the declared settings."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from ..settings import DECLARED, STUDENTS, Settings, refuse_unused

SWEEP_ONLY = ("control",)


def with_settings(command: Callable) -> Callable:
    """Give a command that ends in ``**options`` one option for each setting."""
    *parameters, _ = inspect.signature(command).parameters.values()
    for name, setting in DECLARED.items():
        kind, default, students = setting.type, setting.default, setting.metadata["students"]
        if isinstance(default, tuple):  # commas between the values, or the option repeated
            kind, default = list[str], [",".join(map(str, default))]  # type: ignore[assignment]
        only = "" if students == STUDENTS else f" Only for {', '.join(students)}."
        option = typer.Option(f"--{name.replace('_', '-')}", help=setting.metadata["help"] + only)
        if name not in SWEEP_ONLY:
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(
                inspect.Parameter(name, keyword, default=default, annotation=Annotated[kind, option])
            )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def read_settings(context: typer.Context, options: dict[str, Any]) -> Settings:
    """The settings that were typed. Even at its default value, one that does not apply is refused."""
    sources = {name: context.get_parameter_source(name) for name in options}
    given = {name: options[name] for name, source in sources.items() if source and source.name != "DEFAULT"}
    for name, value in given.items():
        if DECLARED[name].type == Sequence[int]:
            words = re.findall(r"[^\s,\[\]]+", ",".join(value))
            given[name] = [int(word) if word.isdecimal() else word for word in words]
        elif isinstance(value, list):
            given[name] = [word.strip() for word in ",".join(value).split(",")]
    refuse_unused(given)
    return Settings(**given)
