"""The language in which a prompt tells the scripted agent what to do.

A script has one of two forms. Any other prompt is echoed back.

    SCRIPT: [{"say": "Hello"}, {"flood": 1000, "rate": 200}, {"ask": {}}]
    say Hello; flood 1000 200; ask

In JSON, a step's first key is its name. In words, `;` separates the steps, a name
comes first and its value is optional; flood takes its rate as a third word. With `&` before
its name (in JSON, `"background": true`) a step runs beside the next ones: `&ask a; &ask b`
leaves two requests pending, in that order.

say TEXT       One message chunk. Options: repeat (TEXT that many times), id (its messageId).
think TEXT     One thought chunk. Option: repeat.
flood N        N chunks of Markdown, about 16 characters each, the same on every run.
               Option: rate (chunks a second; by default as fast as the client reads).
history N      N items: messages, thoughts, reads, edits with diffs and commands in
               rotation, each carrying its number as `item-<i>`. Option: rate.
tool CALL      A tool call, then its completion. CALL is a title or an object of ACP
               tool call fields; its status and content arrive with the completion.
plan ENTRIES   A plan: a list of strings or ACP plan entries, or a number of entries.
usage USED     A usage update. Options: size, cost (in USD).
ask REQUEST    session/request_permission. REQUEST is a title or an object with any of
               toolCall and options. Says `PERMISSION: <optionId>`, or `cancelled`.
question FORM  elicitation/create in form mode. FORM is a message or an object with any
               of message and requestedSchema. Says `ANSWER: <the response as JSON>`.
config         Says `CONFIG: <the session's settings and cwd as JSON>`.
sleep SECONDS  Waits; a cancel cuts it short.
raw LINE       Writes LINE to stdout as it is, with $SESSION replaced by the session id.
stderr N       Writes N bytes to stderr, blocking if nobody reads them.
exit CODE      Ends the process at once, in the middle of the turn.
hang SECONDS   Ignores cancel for that long; for ever when no value is given. While it
               lasts, the end of stdin does not end the process either.
spawn SECONDS  Starts a child that sleeps (300 by default). Says `SPAWNED: <pid>`.
               Option: detach (in a new session).
gate NAME      Waits until the test releases that gate; a cancel cuts it short.
write PATH     Asks to edit, with a diff, and if allowed writes the file in the session's
               cwd. Options: text, ask (false writes unasked).
run COMMAND    Asks, and if allowed runs the shell command there. Option: ask.
update UPDATE  Any session update, as an object. Option: repeat.
title TEXT     Gives the session a title.
set ID=VALUE   Changes a setting by itself, and tells the client.
request NAME   Any request. Option: params. Says `REPLY: <the response as JSON>`.
env NAME       Says `ENV: <its value as JSON>`.
clock          Says `CLOCK: <time.time()>`.
fail CODE      Answers the prompt with that JSON-RPC error. Option: message.
stop REASON    Sets the turn's stopReason. Option: usage (ACP's, for the response).
late           The steps after this one run once the prompt has been answered.

A turn's last chunk is `END-OF-TURN-<n>`, where n counts the session's turns from 1,
unless the variant has `marker` false.
A cancelled turn skips its remaining steps, sends the marker and stops as `cancelled`.
"""

import json

from scripted_turn import Turn
from scripted_wire import RpcError


def is_step(name):
    return name == "late" or hasattr(Turn, f"step_{name}")


def parse_script(prompt):
    """Turn a prompt, or a list of steps, into a list of (name, value, options)."""
    if isinstance(prompt, list):
        prompt = f"SCRIPT: {json.dumps(prompt)}"
    if "SCRIPT:" in prompt:
        try:
            steps, _ = json.JSONDecoder().raw_decode(prompt.split("SCRIPT:", 1)[1].lstrip())
            entries = [list(step.items()) for step in steps]
            script = [(name, value, dict(options)) for (name, value), *options in entries]
        except (ValueError, TypeError, AttributeError) as error:
            raise RpcError(-32602, f"Bad script: {error}") from error
        for name, _, _ in script:
            if not is_step(name):
                raise RpcError(-32602, f"Unknown step: {name}")
        return script
    script = []
    for phrase in prompt.strip().rpartition("\n")[2].split(";"):
        name, _, value = phrase.strip().removeprefix("&").partition(" ")
        if not is_step(name):
            return [("say", f"ECHO: {prompt}", {})]
        options = {"background": phrase.strip().startswith("&")}
        if name in ("flood", "history") and " " in value:
            value, options["rate"] = value.split(maxsplit=1)
        script.append((name, value or None, options))
    return script
