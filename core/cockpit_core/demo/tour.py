"""What the demo agent does with any prompt in any folder. It only ever adds one new file."""

import itertools
import os
import re
import shlex

from cockpit_core.demo.stage import Stage, quoted

_NOTES = "cockpit-demo-notes"
_SHOWN = 12


def asks_again(prompt: str) -> bool:
    return re.search(r"(^|\n)\s*again\W*$", prompt, re.IGNORECASE) is not None


async def reply(stage: Stage, prompt: str) -> None:
    last_line = prompt.strip().rpartition("\n")[2]
    await stage.say(
        f"I got your message:{quoted(last_line)}\n\n"
        "A real agent would act on it, but I follow a script. "
        "Write `again` and I'll show you an edit and a command."
    )


async def play(stage: Stage) -> None:
    await stage.say(
        "I'm the cockpit's **scripted** demo agent, so I can't do what you asked. "
        "I can show you how a turn goes: my acts are real, and I ask first."
    )
    stage.plan("Look at this folder", "Write a note in a new file", "Check it with a command")
    await stage.think("This may be someone's real work. I'll read, and add one file at most.")
    everything = os.listdir(stage.cwd)
    names = sorted(name for name in everything if not name.startswith("."))
    if readme := next((name for name in names if name.lower().startswith("readme")), None):
        await stage.read(readme)

    stage.plan(at=1)
    candidates = (
        f"{_NOTES}{f'-{number}' if number > 1 else ''}.md" for number in itertools.count(1)
    )
    notes = next(name for name in candidates if name not in everything)
    listing = "".join(f"- `{_printable(name)}`\n" for name in names[:_SHOWN])
    if len(names) > _SHOWN:
        listing += f"- and {len(names) - _SHOWN} more\n"
    await stage.say(f"I'd like to list what is here in a new file, `{notes}`.")
    text = "# Notes\n\nThe cockpit's demo agent wrote this file. It is safe to delete.\n\n"
    written = await stage.edit(notes, None, text + (listing or "The folder was empty.\n"))
    if not written:
        stage.stop_plan(1)
        await stage.say(
            f"I wrote nothing.{quoted(written.text)}\n\n"
            f"Here is the list instead:\n\n{listing or 'The folder is empty.'}"
        )
        return

    stage.plan(at=2)
    counted = await stage.run(shlex.join(["wc", "-l", notes]))
    if counted:
        stage.plan(at=3)
        await stage.say(
            f"Done. `{notes}` has **{counted.text.split()[0]} lines**, and is safe to delete."
        )
    else:
        stage.stop_plan(2)
        await stage.say(f"I wrote `{notes}` but did not check it.{quoted(counted.text)}")


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() and letter != "`" else "?" for letter in name)
