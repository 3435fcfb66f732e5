"""Read the config that a checkpoint holds, as plain values and without running it."""

import ast
from typing import Any

# What `plain_settings` raises for any other text.
NOT_PLAIN = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


def stored_text(checkpoint: dict[str, Any]) -> str | None:
    in_hub = checkpoint.get("message_hub", {}).get("runtime_info", {}).get("cfg")
    text = in_hub or (checkpoint.get("meta") or {}).get("cfg")
    return text if isinstance(text, str) else None


def plain_settings(text: str) -> dict[str, Any]:
    return dict(map(_assignment, ast.parse(text).body))


def _assignment(statement: ast.stmt) -> tuple[str, Any]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, _value(value)
    raise ValueError(ast.unparse(statement))


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[] | [_] as mappings, keywords=keywords):
            return dict(*map(_value, mappings), **{str(k.arg): _value(k.value) for k in keywords})
        case ast.Dict(keys=keys, values=values) if None not in keys:
            return dict(zip(map(_value, filter(None, keys)), map(_value, values), strict=True))
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Name(id="inf" | "nan" as name):
            return float(name)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(ast.unparse(node)) from None
