"""The message by which a pane or a dialog asks for an action."""

from textual.message import Message


class Act(Message):
    """The app carries out `action_NAME` of `actions/`, with these arguments."""

    def __init__(self, name: str, *arguments: object) -> None:
        super().__init__()
        self.name, self.arguments = name, arguments
