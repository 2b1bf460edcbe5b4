"""What the name and the description of an agent's mode tell of whether it asks."""

import re

from cockpit_core.model.sessions import ConfigOption, Setting

# Each is matched against a mode's id, without what comes before a `#`, and with `-` between words.
_UNASKED = re.compile(
    r".*\b(auto\w*|yolo|bypass\w*|skip|unsafe|danger\w*|full|(accept|allow|smart)-?\w+"
    r"|(dont|never|no)-ask|always-(allow|approve))\b.*"
)
_ASKING = re.compile(r"default|approve|manual|supervised|confirm|always-ask|ask-(before|first).*")
_PLANNING = re.compile(r"plan|read-?only")
_SAYS_IT_ASKS = re.compile(
    r"\b(ask|prompt|request|requir)\w* .{0,30}(approv|permission|confirm)|\basks? before", re.I
)
_SAYS_IT_DOES_NOT = re.compile(r"\b(auto|without|never|no\b|not\b|skip|bypass|except)|n't", re.I)
_SWITCH = re.compile(r"auto-?(approve|accept)\w*|allow-all|yolo|(bypass|skip)-permissions")
_APPROVALS = re.compile(r"permission|approval")


def is_unasked(mode: str) -> bool:
    return bool(_UNASKED.fullmatch(_words(mode)))


def only_plans(mode: str) -> bool:
    return bool(_PLANNING.fullmatch(_words(mode)))


def asks(mode: str, description: str, offered: list[str]) -> bool:
    if is_unasked(mode) or _SAYS_IT_DOES_NOT.search(description):
        return False
    if _words(mode) == "ask" and not description:  # some mean by it that it only answers
        return any(map(is_unasked, offered))
    return bool(_ASKING.fullmatch(_words(mode)) or _SAYS_IT_ASKS.search(description))


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_ ]", "-", name.rpartition("#")[2])
    return spaced.lower()[:200]


def asking_value(option: ConfigOption) -> Setting | None:
    """For an option that turns its asking off, such as Cline's `auto_approve`."""
    offered = [choice.value for choice in option.options]
    is_a_mode = option.category == "mode" or _APPROVALS.search(_words(option.id))
    if is_a_mode and is_unasked(str(option.current_value)):
        return next((value for value in offered if asks(value, "", offered)), None)
    if not _SWITCH.fullmatch(_words(option.id)):
        return None
    if option.type == "boolean":
        return False
    return next((value for value in offered if value in ("off", "false", "no", "disabled")), None)
