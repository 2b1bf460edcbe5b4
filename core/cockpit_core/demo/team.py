"""The scripts of the demo's coder, reviewer and writer. What they report is what happened."""

import re

from cockpit_core.demo import project
from cockpit_core.demo.stage import Outcome, Stage, quoted

BUILD = "Add rate limiting to the API, with tests."
AUDIT = "Review api.py for security problems."
REVIEW = "The coder has finished. Review the change."
DOCUMENT = "Document the API in the README."

_TESTS = "python -m unittest"


async def build(stage: Stage) -> None:
    await stage.say("I'm a **scripted** agent, but my edits and commands are real. Let me look.")
    stage.plan("Read the handler", "Add a token bucket", "Write tests", "Run the tests")
    await stage.read("api.py")
    await stage.think("Every request goes through `handle`, so one check there covers all routes.")
    stage.plan(at=1)
    await stage.say("""
        I'll add a **token bucket** per client in `api.py`:

        - a burst of 5 requests, then 1 a second
        - `429` with `Retry-After` beyond that

        > Your call: `a` approves this edit, `r` rejects it. I have a plan for both.
    """)
    name = await _add_limiter(stage)
    if not name:
        stage.stop_plan(1)
        return

    stage.plan(at=2)
    await stage.say("Now the tests. The rule `edit(tests/**)` lets me write those without asking.")
    added = await stage.edit("tests/test_limits.py", None, project.limit_tests(name[:-3]))
    if not added:
        await stage.say(f"I couldn't add them, so only the old ones will run.{quoted(added.text)}")

    stage.plan(at=3)
    tests = await _run_tests(stage, name)
    if tests:
        stage.plan(at=4)
        await _push(stage)
    else:
        stage.stop_plan(3)
    await stage.say(f"""
        ## Rate limiting is in `{name}`

        | Case | Answer |
        |---|---|
        | first 5 requests | served |
        | beyond the burst | `429` with `Retry-After` |

        {_test_report(tests)} Nothing was pushed.

        > `4` shows what I changed, `5` the protocol, `6` my details, and `1` this again.
        > `j` and `k` visit my teammates; `n` goes to whoever needs you.
    """)


async def _add_limiter(stage: Stage) -> str | None:
    """The file that now holds the limiter."""
    if in_place := await stage.edit("api.py", project.API, project.LIMITED_API):
        return "api.py"
    await stage.think("They want `api.py` as it is. A wrapper needs no change there.")
    await stage.say(
        f"Understood, `api.py` stays as it is.{quoted(in_place.text)}\n\n"
        "I can wrap it from a new file instead."
    )
    if wrapped := await stage.edit("limited.py", None, project.WRAPPER):
        return "limited.py"
    await stage.say(f"Then I'll stop here. **I changed nothing.**{quoted(wrapped.text)}")
    return None


async def _run_tests(stage: Stage, name: str) -> Outcome:
    await stage.say("""
        Time to run them.

        > `A` allows this exact command for the session, so I won't have to ask again.
    """)
    tests = await stage.run(_TESTS)
    draft = stage.text_of(name) or ""
    if not tests.ran:
        await stage.say(f"All right, I won't run them.{quoted(tests.text)}")
    if "'0' != '1'" not in tests.text or project.WRONG_WAIT not in draft:
        return tests
    await stage.think("The wait is 0.95 s and `int` makes it 0. That tells a client to retry now.")
    await stage.say("A test caught my bug: `Retry-After` rounds **down** to 0. It must round up.")
    fixed = draft.replace(project.WRONG_WAIT, project.RIGHT_WAIT)
    if fix := await stage.edit(
        name, draft, fixed.replace("import time", "import math\nimport time")
    ):
        return await stage.run(_TESTS)
    await stage.say(f"The bug stays, then.{quoted(fix.text)}")
    return tests


async def _push(stage: Stage) -> None:
    await stage.say("All green. Nobody asked me to, but I'll push it too.")
    pushed = await stage.run("git push origin main")
    if pushed.ran:
        await stage.say("The demo's repository has no remote, so that failed.")
    else:
        await stage.say("The cockpit refused that, so the work stays here.")


def _test_report(tests: Outcome) -> str:
    if not tests.ran:
        return "**The tests have not been run** on this version."
    count = re.search(r"Ran (\d+ tests?)", tests.text)
    return f"**All {count[1]} pass.**" if tests and count else "**The tests fail.**"


async def address(stage: Stage, prompt: str) -> None:
    """A real agent would act on a review's comments. This one notes the first in the code."""
    found = re.search(
        r"^## 1\. (\S+\.py):(\d+).*?```\n\n([^\n]+)", prompt, re.MULTILINE | re.DOTALL
    )
    source = found and stage.text_of(found[1])
    if found and source:
        lines, at = source.splitlines(keepends=True), int(found[2]) - 1
        indent = re.findall("^ *", "".join(lines[at : at + 1]))[0]
        await stage.say("I'm scripted, so the best I can do is to note your comment there.")
        noted = "".join([*lines[:at], f"{indent}# TODO: {found[3]}\n", *lines[at:]])
        await stage.edit(found[1], source, noted)
    await stage.say("""
        I have read your comments.
        > `v` and then `t` show what is new since your last look. `L` lands the work.
    """)


async def audit(stage: Stage) -> None:
    await stage.say("I'm **scripted** too, and read-only: I may look, but not touch.")
    stage.plan("Read the code and its history", "Trace untrusted input", "Report")
    await stage.read("api.py")
    await stage.run("git log --oneline")
    await stage.read("tests/test_api.py")
    stage.plan(at=1)
    await stage.think("`body` comes from anyone, and I saw no check on it. Where does it end up?")
    await stage.run("grep -n -E 'body|Location' api.py")
    await stage.pause(2)
    await stage.say("The body goes straight into a `Location` header. That's a two-line fix.")
    source = stage.text_of("api.py") or ""
    check = '        if not body.startswith("https://"):\n            return 400, {}, "Bad link"\n'
    fix = await stage.edit(
        "api.py", source, source.replace("        code =", f"{check}        code =")
    )
    if not fix:
        await stage.say(f"I'm not allowed to make it, so I'll only report it.{quoted(fix.text)}")
    stage.plan(at=2)
    await stage.say("""
        ## Two findings in `api.py`

        1. **High:** any text is accepted as a link, `javascript:` included.
        2. **Low:** codes count up from 1, so anyone can list every link.

        For the second, I'd use:

        ```python
        code = secrets.token_urlsafe(6)
        ```
    """)
    stage.plan(at=3)


async def review(stage: Stage) -> None:
    stage.plan("See what changed", "Read the limiter", "Give a verdict")
    await stage.run("git status --short")
    stage.plan(at=1)
    name = "limited.py" if stage.text_of("limited.py") else "api.py"
    source = await stage.read(name)
    stage.plan(at=2)
    if "wait_for" not in source:
        verdict = "**Nothing to review:** no limiter was added."
    elif project.WRONG_WAIT in source:
        verdict = f"**Changes needed.** In `{name}`, `Retry-After` rounds down to 0 seconds."
    else:
        await stage.think("The refill is lazy and capped. Nothing ever leaves `BUCKETS`, though.")
        verdict = f"**Looks good.** One note on `{name}`: `BUCKETS` grows with every new client."
    await stage.say(f"""
        {verdict}

        > Now go to the coder. `v` reviews its diff: `c` comments on a line, and `S` sends that.
        > `L` lands the work on main.
        > That's the scene. `i` writes to a session, `c` starts one, `?` lists the keys, `q` quits.
        > For real agents, run `cockpit setup`.
    """)
    stage.plan(at=3)


async def document(stage: Stage) -> None:
    await stage.say("I'm the **scripted** writer. First I'll see what there is to describe.")
    stage.plan("Read the README and the code", "Agree on a form", "Write it")
    readme = await stage.read("README.md")
    await stage.read("api.py")
    await stage.think("Two routes. An example would do, and so would a table. Better to ask.")
    await stage.pause(6)  # the coder's edit is the first decision
    stage.plan(at=1)
    await stage.say("There are two good ways to write this up.\n\n> `o` opens my question.")
    choice = await stage.choose(
        "How should the README describe the API?",
        "Form",
        {"Quick start": "A short example", "Reference": "A table of routes", "Both": "One of each"},
    )
    stage.plan(at=2)
    await stage.say(f"**{choice}** it is." if choice else "No preference, so I'll write both.")
    parts = [text for form, text in project.GUIDES.items() if choice in (form, "Both", None)]
    if written := await stage.edit("README.md", readme, "\n".join([readme, *parts])):
        stage.plan(at=3)
        await stage.say("`README.md` now describes both routes.")
    else:
        stage.stop_plan(2)
        draft = "\n".join(parts)
        await stage.say(f"The README is unchanged.{quoted(written.text)}\n\nMy draft:\n\n{draft}")


SCRIPTS = {BUILD: build, AUDIT: audit, REVIEW: review, DOCUMENT: document}
