"""Put a vendor's own multiple-choice questions into ACP's form, and read the answers back."""

from cockpit_core.model.loose import Json, as_dicts, as_list, as_text


def choice_fields(name: str, question: str, choices: dict[str, str], many: bool = False) -> Json:
    """A field of labels with their descriptions, and one beside it for the person's own words."""
    options = [
        {"const": label, "title": label} | ({"description": about} if about else {})
        for label, about in choices.items()
    ]
    field: Json = {"type": "string", "oneOf": options}
    if many:
        field = {"type": "array", "items": {"anyOf": options}}
    if not choices:
        return {name: {"type": "string", "title": question}}
    return {
        name: field | {"title": question},
        f"{name}_custom": {"type": "string", "title": "Another answer"},
    }


def form(message: str, fields: Json) -> Json:
    schema = {"type": "object", "properties": fields}
    return {"mode": "form", "message": message, "requestedSchema": schema}


def of_questions(questions: list[Json], heading: str) -> Json:
    """For the shape that several agents share. The fields are question_0, question_1..."""
    fields: Json = {}
    for number, question in enumerate(questions):
        choices = {
            as_text(option.get("label")): as_text(option.get("description"))
            for option in as_dicts(question.get("options"))
        }
        text, many = as_text(question.get("question")), bool(question.get("multiSelect"))
        fields |= choice_fields(f"question_{number}", text, choices, many)
    only = as_text(questions[0].get("question")) if len(questions) == 1 else ""
    return form(only or heading, fields)


def chosen(content: Json, name: str) -> tuple[list[str], str]:
    """What was picked in `choice_fields`, and what was written beside it."""
    picked = as_list(content.get(name)) or [content.get(name)]
    return [label for label in picked if as_text(label)], as_text(content.get(f"{name}_custom"))
