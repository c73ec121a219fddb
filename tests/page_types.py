"""Writes the types of the page's data from the classes that fill it: `python tests/page_types.py`."""

import json
from pathlib import Path

from msgspec import inspect

from detbench.report.html import shapes

FILE = Path(shapes.__file__).parent / "templates" / "scripts" / "shapes.d.ts"
PLAIN = {
    inspect.StrType: "string",
    inspect.BytesType: "string",
    inspect.DateTimeType: "string",
    inspect.IntType: "number",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.NoneType: "null",
}


def _written(kind, declared):
    """Adds each class that it meets to `declared`."""
    match kind:
        case inspect.UnionType():
            return " | ".join(_written(own, declared) for own in kind.types)
        case inspect.LiteralType():
            return " | ".join(map(json.dumps, kind.values))
        case inspect.ListType():
            return f"Array<{_written(kind.item_type, declared)}>"
        case inspect.DictType():
            return f"Record<string, {_written(kind.value_type, declared)}>"
        case inspect.StructType() | inspect.DataclassType():
            if (name := kind.cls.__name__) not in declared:
                fields = "".join(f"  {field.encode_name}: {_written(field.type, declared)},\n" for field in kind.fields)
                declared[name] = f"[\n{fields}]" if getattr(kind, "array_like", False) else f"{{\n{fields}}}"
            return name
    return PLAIN[type(kind)]


def declarations():
    declared = {}
    for kind in inspect.multi_type_info([shapes.Project, shapes.Details, shapes.Photos]):
        _written(kind, declared)
    types = (f"export type {name} = {body};\n" for name, body in declared.items())
    return "\n".join(["// Generated from report/html/shapes.py by tests/page_types.py.\n", *types])


if __name__ == "__main__":
    FILE.write_text(declarations(), "utf-8")
