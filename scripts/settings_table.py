"""Write the table of settings in book/cli.md, from their declarations."""

import re
from pathlib import Path

from qkdlib.cli.options import SWEEP_ONLY
from qkdlib.settings import DECLARED, STUDENTS

PAGE = Path(__file__).parents[1] / "book" / "cli.md"
HEADER = "| setting | default | meaning | students |\n|---|---|---|---|\n"


def updated(page: str) -> str:
    rows = ""
    for name, setting in DECLARED.items():
        facts, default = setting.metadata, setting.default
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        cells = [
            f"`{name}`" if name in SWEEP_ONLY else f"`--{name.replace('_', '-')}`",
            "" if default in (None, ()) or default is False else f"`{shown}`",
            facts["help"],
            "all" if facts["students"] == STUDENTS else ", ".join(facts["students"]),
        ]
        rows += f"| {' | '.join(cells)} |\n"
    return re.sub(re.escape(HEADER) + r"(\|.*\n)*", lambda _: HEADER + rows, page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
