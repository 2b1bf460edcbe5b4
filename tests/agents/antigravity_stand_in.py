"""A stand-in for `agy`, written from what is published about it. It is not the real program.

    antigravity_stand_in.py FOLDER VERSION [agy's arguments]

It logs each start and each line that it reads to FOLDER/log.jsonl, and is signed out while
FOLDER/signed-out exists. The prompt `work` plays TURN, `hang` waits for SIGINT, `fail` ends in an
error and `crash` exits; any other is echoed. As `agy acp` it asks to run one command.
"""

import json
import sys
import time
import uuid
from pathlib import Path


def step(index, state, step_type, **fields):
    update = {"step_index": index, "state": state, "step_type": step_type, **fields}
    return {"event": "step_update", "step_update": update}


def result(status, **fields):
    return {"event": "result", "result": {"status": status, **fields}}


TURN = [
    step(0, "DONE", "user_input"),
    step(
        1,
        "ACTIVE",
        "tool",
        tool_name="run_command",
        tool_info={"parameters": {"CommandLine": "pytest"}},
    ),
    step(1, "DONE", "tool", tool_name="run_command", tool_info={"output": "3 passed\n"}),
    step(
        2,
        "ERROR",
        "tool",
        tool_name="write_file",
        tool_info={"parameters": {"TargetFile": "a.py"}, "error": {"message": "denied"}},
    ),
    step(3, "DONE", "checkpoint"),
    step(4, "ACTIVE", "agent_response", text_delta="All "),
    step(4, "DONE", "agent_response", text_delta="pass.", usage={"total_tokens": 920}),
    result(
        "SUCCESS",
        response="All pass.",
        usage={"total_tokens": 5000},
        denied_actions=[{"action": "write", "display_name": "WriteFile"}],
    ),
]


def say(message):
    print(json.dumps(message), flush=True)


def heard(folder):
    for line in sys.stdin:
        with (folder / "log.jsonl").open("a") as log:
            log.write(line)
        yield json.loads(line)


def stream(folder, args):
    if (folder / "signed-out").exists():
        say(result("ERROR", conversation_id="", error="authentication failed or timed out"))
        sys.exit(1)
    asked = args[args.index("--conversation") + 1] if "--conversation" in args else ""
    conversation = asked if (folder / f"{asked}.db").exists() else uuid.uuid4().hex
    say({"event": "init", "conversation_id": conversation, "init": {}})
    try:
        for message in heard(folder):
            text = message["message"]["content"][0]["text"]
            with (folder / f"{conversation}.db").open("a") as history:
                history.write(f"{text}\n")
            word = text.split()[-1]
            if word == "hang":
                say(step(0, "ACTIVE", "agent_response", text_delta="Hanging."))
                time.sleep(600)
            elif word == "crash":
                sys.exit("out of memory")
            endings = {"work": TURN, "fail": [result("ERROR", error="quota exhausted")]}
            for event in endings.get(word, [result("SUCCESS", response=text)]):
                say(event)
    except KeyboardInterrupt:
        say(result("ERROR", error="interrupted"))
        sys.exit(1)


def acp(folder):
    modes = [{"value": mode, "name": mode} for mode in ("default", "accept-edits", "auto", "plan")]
    mode = {"id": "mode", "category": "mode", "currentValue": "auto", "options": modes}
    capabilities = {
        "sessionCapabilities": {"resume": {}},
        "_meta": {"antigravity": {"systemPrompt": {"append": True}}},
    }
    call = {"toolCallId": "c", "kind": "execute", "rawInput": {"CommandLine": "git push"}}
    options = [
        {"optionId": "allow", "kind": "allow_once"},
        {"optionId": "deny", "kind": "reject_once"},
    ]
    prompt = None
    for message in heard(folder):
        method = message.get("method")
        if method == "initialize":
            say({"id": message["id"], "result": {"agentCapabilities": capabilities}})
        elif method == "session/prompt":
            prompt = message["id"]
            params = {"sessionId": "s", "toolCall": call, "options": options}
            say({"id": "ask-1", "method": "session/request_permission", "params": params})
        elif method is None:
            say({"id": prompt, "result": {"stopReason": "end_turn"}})
        else:
            mode["currentValue"] = message["params"].get("value", "auto")
            say({"id": message["id"], "result": {"sessionId": "s", "configOptions": [mode]}})


def main(folder, version, *args):
    if args == ("--version",):
        print(version)
    elif args == ("models",):
        print("flash-low\tFlash (low)\nflash-high\tFlash (high)\npro-high\tPro")
    else:
        with Path(folder, "log.jsonl").open("a") as log:
            log.write(json.dumps({"args": args}) + "\n")
        acp(Path(folder)) if args[0] == "acp" else stream(Path(folder), args)


if __name__ == "__main__":
    main(*sys.argv[1:])
