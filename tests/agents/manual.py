"""The tables of docs/agents.md, which tests hold the code and the real agents to."""

from pathlib import Path

TEXT = (Path(__file__).parents[2] / "docs" / "agents.md").read_text()


def table(heading):
    """The first table under the heading, as {first cell: {column: cell}}."""
    section = TEXT.partition(f"## {heading}\n")[2]
    lines = section[section.index("\n|") :].strip().partition("\n\n")[0].splitlines()
    head, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    columns = [name.strip("`") for name in head[1:]]
    return {row[0]: dict(zip(columns, row[1:], strict=True)) for row in rows}


ABILITIES = table("What each agent can do")
