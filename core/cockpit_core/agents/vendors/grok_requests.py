"""Grok's own requests, for answers and for a plan's approval, in ACP's shapes and back."""

from cockpit_core.agents import forms
from cockpit_core.agents.shapes import PERMISSION, QUESTION, once_options
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text, dig

PLAN = "_x.ai/exit_plan_mode"
_ASK = "_x.ai/ask_user_question"


def in_acp(method: str, params: Json) -> tuple[str, Json]:
    ids = {key: params.get(key) for key in ("sessionId", "toolCallId")}
    if method == _ASK:
        questions = as_dicts(params.get("questions"))
        return QUESTION, ids | forms.of_questions(questions, "Grok has questions")
    if method != PLAN:
        return method, params
    call = {
        "toolCallId": ids["toolCallId"],
        "title": "Approve the plan",
        "kind": "switch_mode",
        "rawInput": {"plan": as_text(params.get("planContent"))},
    }
    options = once_options("Yes, carry out the plan", "No, keep planning")
    return PERMISSION, ids | {"toolCall": call, "options": options}


def reply(method: str, params: Json, result: Json) -> Json:
    if method == PLAN:
        approved = dig(result, "outcome", "optionId") == "allow"
        return {"outcome": "approved" if approved else "cancelled"}
    if method == _ASK:
        return _answers(as_dicts(params.get("questions")), as_dict(result.get("content")))
    return result


def _answers(questions: list[Json], content: Json) -> Json:
    answers, notes = {}, {}
    for number, question in enumerate(questions):
        text = as_text(question.get("question"))
        labels, written = forms.chosen(content, f"question_{number}")
        offered = [option.get("label") for option in as_dicts(question.get("options"))]
        note = "; ".join(filter(None, [*(w for w in labels if w not in offered), written]))
        if note:
            notes[text] = {"notes": note}
        if labels or note:
            answers[text] = [label for label in labels if label in offered] or ["Other"]
    if not answers:
        return {"outcome": "cancelled"}
    return {"outcome": "accepted", "answers": answers} | ({"annotations": notes} if notes else {})
