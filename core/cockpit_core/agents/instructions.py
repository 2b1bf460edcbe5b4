"""Word a session's role and goal, for the agent's own channel or for the front of a prompt."""

import re

_SLASH_COMMAND = re.compile(r"/[\w:-]+(\s|$)")


def standing(role: str, goal: str) -> str:
    return "\n\n".join(part for part in (role.strip(), _goal(goal)) if part)


class Preface:
    """Puts ahead of each prompt whatever the model has not been told another way."""

    def __init__(self, role: str = "", known_goal: str = "") -> None:
        self._role = role.strip()
        self._known_goal = known_goal.strip()

    def add_to(self, text: str, goal: str) -> str:
        if _SLASH_COMMAND.match(text):  # it works only at the very start
            return text
        parts = [self._role and f"Your role in this session: {self._role}"]
        self._role = ""
        if goal.strip() != self._known_goal:
            if self._known_goal:
                parts.append("The standing goal in your instructions does not apply here.")
            parts.append(_goal(goal))
        return "\n\n".join([*filter(None, parts), text])


def _goal(goal: str) -> str:
    return goal.strip() and f"Standing goal, to hold through every task: {goal.strip()}"
