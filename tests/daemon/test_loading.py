import sys

UNBUILT = """
from cockpit_core.daemon import loading

loading.load_mcp()

import mcp.types, pydantic, pydantic_core

def below(base):
    return {model for child in base.__subclasses__() for model in (child, *below(child))}

print(sum(not model.__pydantic_complete__ for model in below(pydantic.BaseModel)))
tools = [{"name": "t", "inputSchema": {"type": "object"}, "icons": [{"src": "i.png"}]}]
icon = mcp.types.ListToolsResult.model_validate({"tools": tools}).tools[0].icons[0]
assert not type(icon).__pydantic_complete__
print(pydantic_core.to_json(icon, exclude_none=True).decode())
"""


def test_models_are_built_on_first_use_even_one_that_was_only_ever_part_of_another(lab):
    done = lab.execute(sys.executable, "-c", UNBUILT)
    assert done.stderr == ""
    unbuilt, serialised = done.stdout.splitlines()
    assert int(unbuilt) > 500
    assert serialised == '{"src":"i.png"}'
