"""A question's answer, from the words that a person gives on the command line."""

from cockpit_core.model.forms import fields_of
from cockpit_core.model.loose import Json
from cockpit_core.views.answers import check_answer, typed_value


def parse_answers(schema: Json, words: tuple[str, ...]) -> Json:
    """From `FIELD=VALUE` words, or one bare value for the first field. Raises ValueError."""
    fields = fields_of(schema)
    named = {field.name: field for field in fields}
    content: Json = {}
    for word in words:
        name, equals, text = word.partition("=")
        if equals and name in named:
            field = named[name]
        elif fields and len(words) == 1 and not (equals and name.isidentifier()):
            field, text = fields[0], word
        else:
            known = f"Its fields are {', '.join(named)}." if named else "It has no fields."
            given = "A value" if any(field.secret for field in fields) else repr(word)
            raise ValueError(f"{given} is not FIELD=VALUE for this question. {known}")
        value, earlier = typed_value(field, text), content.get(field.name)
        adds = isinstance(value, list) and isinstance(earlier, list)
        content[field.name] = earlier + value if adds else value
    defaults = {field.name: field.default for field in fields if field.default is not None}
    content = defaults | content
    check_answer(schema, content)
    if fields and not content:
        raise ValueError(f"Give an answer, as in {fields[0].name}=VALUE, or --decline.")
    return content
