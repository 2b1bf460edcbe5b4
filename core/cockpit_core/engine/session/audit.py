"""What the audit says of a request and of its answer."""

import json

from cockpit_core.model.requests import Question, Request

_LONGEST_SHOWN = 100_000  # characters in the audit; the item has the rest


def shown(request: Request) -> str:
    """What a person had before them."""
    if isinstance(request, Question):
        return request.message[:_LONGEST_SHOWN]
    call = request.call
    if call.command:
        return f"{call.command}\nin {request.cwd}"[:_LONGEST_SHOWN]
    # Working out the diff of a large file would hold up the engine.
    edits = [
        diff.unified()
        if len(diff.new) + len(diff.old or "") < 50_000
        else f"{diff.path}: a large edit, kept whole in the transcript"
        for diff in call.diffs
    ]
    given = "" if edits or not call.input else json.dumps(call.input, ensure_ascii=False)
    parts = [call.label, *(edits or call.paths), call.plan or given]
    return "\n".join(filter(None, parts))[:_LONGEST_SHOWN]
