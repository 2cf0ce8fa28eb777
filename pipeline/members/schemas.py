"""JSON schemas in the subset that every provider accepts: no references and no null unions."""

from typing import Any

from pydantic import BaseModel

# Length limits are rarely reached, and some servers compile them into huge grammars.
_OMITTED_KEYWORDS = {"title", "default", "$defs", "minLength", "maxLength", "additionalProperties"}


def build_tool_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()

    def simplify_node(node: dict[str, Any]) -> dict[str, Any]:
        node = dict(node)
        if options := node.pop("anyOf", None):
            node |= next(option for option in options if option.get("type") != "null")
        if reference := node.pop("$ref", None):
            node |= schema["$defs"][reference.rpartition("/")[2]]
        if "items" in node:
            node["items"] = simplify_node(node["items"])
        if "properties" in node:
            node["properties"] = {
                key: simplify_node(value) for key, value in node["properties"].items()
            }
        return {key: value for key, value in node.items() if key not in _OMITTED_KEYWORDS}

    return simplify_node(schema)
