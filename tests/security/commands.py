"""One well-formed example of every command that a lane can carry."""

from typing import get_args

from msgspec import inspect

from paylatch_schemas.commands import Command


def example(kind, chosen):
    """`chosen` gives a value for each field of that name, wherever it occurs."""
    match kind:
        case inspect.StructType():
            required = (field for field in kind.fields if field.required)
            return kind.cls(
                **{f.name: chosen.get(f.name) or example(f.type, chosen) for f in required}
            )
        case inspect.StrType() if kind.pattern and "[0-9]{4}" in kind.pattern:
            return "2026-01-01"
        case inspect.StrType():
            return "a" * (kind.min_length or 1)
        case inspect.IntType():
            return max(1, kind.ge or 0)
        case inspect.BoolType():
            return True
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.VarTupleType():
            return (example(kind.item_type, chosen),)
        case inspect.DictType():
            return {}
        case inspect.UnionType():
            return example(kind.types[0], chosen)
    raise NotImplementedError(kind)


def every_command(**chosen):
    return [example(inspect.type_info(kind), chosen) for kind in get_args(Command)]
