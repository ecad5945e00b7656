"""The OpenAPI description, laid out for a page that needs no internet."""

import json
from typing import Any, NamedTuple

Json = dict[str, Any]


class Operation(NamedTuple):
    method: str
    path: str
    description: str
    fields: list[tuple[str, str, bool, str]]  # name, type, whether it is required, and meaning
    example: str
    answer: str


def operations(openapi: Json) -> list[Operation]:
    def resolved(schema: Json) -> Json:
        name = schema.get("$ref", "").rpartition("/")[2]
        return openapi["components"]["schemas"].get(name, schema)

    def held(message: Json | None) -> Json:
        return resolved(message["content"]["application/json"]["schema"]) if message else {}

    def in_words(schema: Json) -> str:
        schema = resolved(schema)
        if "anyOf" in schema:
            return " or ".join(
                in_words(one) for one in schema["anyOf"] if one.get("type") != "null"
            )
        if "properties" in schema:
            names = list(schema["properties"])
            if schema.get("additionalProperties"):
                names.append("...")
            return f"{{{', '.join(names)}}}"
        return (
            f"list of {in_words(schema['items'])}"
            if "items" in schema
            else schema.get("type", "anything")
        )

    found = []
    for path, methods in openapi["paths"].items():
        for method, described in methods.items():
            body = held(described.get("requestBody"))
            fields = [
                (
                    name,
                    in_words(field),
                    name in body.get("required", ()),
                    field.get("description", ""),
                )
                for name, field in body.get("properties", {}).items()
            ]
            if body.get("additionalProperties"):
                fields.append(("...", "number or string", False, body["description"]))
            example = json.dumps(body["examples"][0]) if body else ""
            answer = in_words(held(described["responses"]["200"]))
            found.append(
                Operation(method.upper(), path, described["description"], fields, example, answer)
            )
    return found
