"""A scripted model endpoint on loopback, so that real coding agents run with no network or key.

Speaks Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini. It keeps no state: the
script travels in the user's prompt, as `SCRIPT:` followed by a JSON list of steps,

    SCRIPT:[{"tool": "Bash", "input": {"command": "touch x"}}, {"say": "made x"}]

and the number of tool results after that prompt picks the step. A step may also carry
"think" (reasoning text), "gate" (a name to wait at) or "status" (an HTTP error).
In an argument, "$0.session" stands for that field of the first tool result, and "$PROJECT" for
the server's `project`.
For Responses, a string "input" makes a freeform tool call and "namespace" names the tool's group.
A request for a session title gets "Scripted title". Without a script the answer is `unscripted`.
"""

import json
import re
import threading
import time
import uuid
from contextlib import suppress
from functools import reduce
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import getitem


def texts(content):
    if isinstance(content, str):
        return [content]
    return [
        p["text"] for p in content or [] if isinstance(p, dict) and isinstance(p.get("text"), str)
    ]


def results_in(message):
    if message.get("role") == "tool" or str(message.get("type", "")).endswith("_call_output"):
        return 1
    content = message.get("content")
    return sum(p.get("type") == "tool_result" for p in content) if isinstance(content, list) else 0


def wants_title(body):
    """Agents name a session with a side request that quotes the prompt, script included."""
    shape = (body.get("text") or body.get("output_config") or {}).get("format") or {}
    return "title" in shape.get("schema", {}).get("properties", {})


def history(body):
    messages = body.get("messages") or body.get("input") or []
    return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages


def tools(body):
    """Codex offers some of its tools in a message."""
    added = [
        tool for m in history(body) if m.get("type") == "additional_tools" for tool in m["tools"]
    ]
    return (body.get("tools") or []) + added


def works(body):
    names = [tool.get("function", tool).get("name") for tool in tools(body)]
    return bool(names) and names != ["session_title"] and not wants_title(body)


def closing_words(steps):
    return steps[0].get("say") if steps and "tool" not in steps[0] else None


def pick_step(body, unscripted, cues=()):
    if wants_title(body):
        return {"say": json.dumps({"title": "Scripted title"})}
    if not works(body):
        return {"say": unscripted}
    steps, done = [], 0
    for message in history(body):
        done += results_in(message)
        for text in texts(message.get("content")):
            cued = next((each for cue, each in cues if re.search(cue, text, re.DOTALL)), None)
            if message.get("role") == "user" and cued:
                steps, done = cued, 0
            elif message.get("role") == "user" and "SCRIPT:[" in text:
                with suppress(ValueError):
                    steps, done = (
                        json.JSONDecoder().raw_decode(text[text.index("SCRIPT:[") + 7 :])[0],
                        0,
                    )
            elif message.get("role") == "assistant" and closing_words(steps[done:]) == text:
                steps = []  # the closing words were said: later prompts start clean
    step = steps[done] if done < len(steps) else {"say": unscripted}
    if isinstance(step.get("input"), dict):
        step = step | {"input": {key: filled(value, body) for key, value in step["input"].items()}}
    return step


def tool_results(body):
    """The text of each tool result in the request, in order."""
    found = []
    for message in history(body):
        if message.get("role") == "tool":
            found.append(message["content"])
        elif str(message.get("type", "")).endswith("_call_output"):
            found.append(message["output"])
        elif isinstance(message.get("content"), list):
            found += [p["content"] for p in message["content"] if p.get("type") == "tool_result"]
    return ["".join(texts(content)) for content in found]


def json_in(text):
    return json.JSONDecoder().raw_decode(text[text.index("{") :])[0]


def filled(value, body):
    def field(match):
        number, *keys = match[0][1:].split(".")
        return reduce(getitem, keys, json_in(tool_results(body)[int(number)]))

    return re.sub(r"\$\d+(\.\w+)+", field, value) if isinstance(value, str) else value


def pieces(text):
    return [text[i : i + 12] for i in range(0, len(text), 12)]


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:20]


def anthropic(step, body):
    message = {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": 1200, "output_tokens": 1},
    }
    yield {"type": "message_start", "message": message}
    blocks = []
    if "think" in step:
        blocks.append(
            (
                {"type": "thinking", "thinking": "", "signature": ""},
                [
                    {"type": "thinking_delta", "thinking": step["think"]},
                    {"type": "signature_delta", "signature": "c2ln"},
                ],
            )
        )
    if "say" in step:
        blocks.append(
            (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": p} for p in pieces(step["say"])],
            )
        )
    if "tool" in step:
        blocks.append(
            (
                {"type": "tool_use", "id": new_id("toolu_"), "name": step["tool"], "input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(step["input"])}],
            )
        )
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if "tool" in step else "end_turn"},
        "usage": {"output_tokens": 40},
    }
    yield {"type": "message_stop"}


def responses(step, body):
    response = {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": body.get("model"),
        "status": "in_progress",
        "output": [],
    }
    yield {"type": "response.created", "response": response}
    output = []
    if "think" in step:
        item = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        yield {
            "type": "response.reasoning_summary_text.delta",
            "item_id": item["id"],
            "output_index": 0,
            "summary_index": 0,
            "delta": step["think"],
        }
        output.append({**item, "summary": [{"type": "summary_text", "text": step["think"]}]})
        yield {"type": "response.output_item.done", "output_index": 0, "item": output[-1]}
    if "say" in step:
        item = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "status": "in_progress",
            "content": [],
        }
        where = {"item_id": item["id"], "output_index": len(output), "content_index": 0}
        yield {"type": "response.output_item.added", "output_index": len(output), "item": item}
        yield {
            "type": "response.content_part.added",
            **where,
            "part": {"type": "output_text", "text": "", "annotations": []},
        }
        for piece in pieces(step["say"]):
            yield {"type": "response.output_text.delta", **where, "delta": piece, "logprobs": []}
        output.append(
            {
                **item,
                "status": "completed",
                "content": [{"type": "output_text", "text": step["say"], "annotations": []}],
            }
        )
        yield {
            "type": "response.output_item.done",
            "output_index": len(output) - 1,
            "item": output[-1],
        }
    if "tool" in step:
        item = {
            "id": new_id("fc_"),
            "call_id": new_id("call_"),
            "name": step["tool"],
            "status": "completed",
        }
        if isinstance(step["input"], str):
            item |= {"type": "custom_tool_call", "input": step["input"]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step["input"])}
        if "namespace" in step:
            item["namespace"] = step["namespace"]
        yield {"type": "response.output_item.added", "output_index": len(output), "item": item}
        yield {"type": "response.output_item.done", "output_index": len(output), "item": item}
        output.append(item)
    usage = {
        "input_tokens": 1200,
        "output_tokens": 40,
        "total_tokens": 1240,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": output, "usage": usage},
    }


def chat(step, body):
    head = {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": body.get("model"),
    }
    deltas = [{"role": "assistant", "content": ""}]
    if "think" in step:
        deltas.append({"reasoning_content": step["think"]})
    deltas += [{"content": p} for p in pieces(step.get("say", ""))]
    if "tool" in step:
        deltas.append(
            {
                "tool_calls": [
                    {
                        "index": 0,
                        "id": new_id("call_"),
                        "type": "function",
                        "function": {"name": step["tool"], "arguments": json.dumps(step["input"])},
                    }
                ]
            }
        )
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {
        **head,
        "choices": [
            {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool" in step else "stop"}
        ],
        "usage": {"prompt_tokens": 1200, "completion_tokens": 40, "total_tokens": 1240},
    }


def gemini(step, body):
    parts = [{"text": step["think"], "thought": True}] if "think" in step else []
    parts += [{"text": step["say"]}] if "say" in step else []
    if "tool" in step:
        parts.append({"functionCall": {"name": step["tool"], "args": step["input"]}})
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 1200,
            "candidatesTokenCount": 40,
            "totalTokenCount": 1240,
        },
    }


def gemini_as_chat(path, body):
    """A request to Gemini in the shape of Chat Completions, so that tests read all alike."""
    messages = []
    for content in [body.get("systemInstruction", {}) | {"role": "system"}, *body["contents"]]:
        role = {"model": "assistant"}.get(content["role"], content["role"])
        for part in content.get("parts", ()):
            if result := part.get("functionResponse"):
                said = "".join(map(str, result["response"].values()))
                messages.append({"role": "tool", "content": said})
            else:
                messages.append({"role": role, "content": [part]})
    config = body.get("generationConfig", {})
    return {
        "model": path.rpartition("/")[2].partition(":")[0],
        "messages": messages,
        "tools": [
            tool for t in body.get("tools", ()) for tool in t.get("functionDeclarations", ())
        ],
        "config": config,
    }


DIALECTS = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":streamGenerateContent": gemini,
    ":generateContent": gemini,
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a cancelled turn hangs up
            super().handle()

    def reply(self, status, payload):
        data = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.reply(
            200, {"object": "list", "data": [{"id": "scripted", "object": "model"}], "models": []}
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or b"{}")
        path = self.path.split("?")[0]
        dialect = next((d for suffix, d in DIALECTS.items() if path.endswith(suffix)), None)
        if dialect is None:
            return (
                self.reply(200, {"input_tokens": 1200})
                if path.endswith("count_tokens")
                else self.reply(404, {})
            )
        if dialect is gemini:
            body = gemini_as_chat(path, body)
        step = pick_step(body, self.server.unscripted, self.server.cues)
        step = json.loads(json.dumps(step).replace("$PROJECT", self.server.project))
        self.server.requests.append(body)
        keys = map(self.headers.get, ("authorization", "x-api-key", "x-goog-api-key"))
        self.server.credentials = next(filter(None, keys), None)
        if "gate" in step:
            self.server.hold(step["gate"])
        if "error" in step:
            return self.reply(step["status"], {"type": "error", "error": step["error"]})
        if "status" in step:
            kind = {
                400: "invalid_request_error",
                401: "authentication_error",
                429: "rate_limit_error",
            }.get(step["status"], "api_error")
            return self.reply(
                step["status"],
                {"type": "error", "error": {"type": kind, "message": "scripted failure"}},
            )
        if path.endswith(":generateContent"):
            return self.reply(200, next(gemini(step, body)))
        return self.stream(dialect, step, body)

    def stream(self, dialect, step, body):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for number, event in enumerate(dialect(step, body)):
            if dialect is responses:
                event["sequence_number"] = number
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if dialect is chat:
            self.wfile.write(b"data: [DONE]\n\n")


class ScriptedModel(ThreadingHTTPServer):
    """Serves from a thread until it is closed. `requests` has the body of each model call."""

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.unscripted = "ok"
        self.project = ""
        self.cues = []  # a pattern, and the steps for a prompt of the cockpit's own that holds it
        self.requests = []
        self.fetched = []  # the path of each GET
        self.credentials = None  # of the latest call
        self.reached = set()
        self._gates = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hold(self, gate):
        self.reached.add(gate)
        self._gates.setdefault(gate, threading.Event()).wait()

    def release(self, gate):
        self._gates.setdefault(gate, threading.Event()).set()

    def turns(self):
        """The working requests as JSON text. Side requests, as for a title, offer no tools."""
        return [json.dumps(body) for body in self.requests if works(body)]

    def results_given_to(self, mark):
        """The JSON tool results that the agent whose script holds `mark` last showed its model."""
        body = [body for body in self.requests if works(body) and mark in json.dumps(body)][-1]
        return [json_in(text) for text in tool_results(body)]

    def close(self):
        for gate in list(self.reached):
            self.release(gate)
        self.shutdown()
        self.server_close()
