"""Frozen dataclasses as settings: changed by nested mappings of text, and checked against their annotations."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, inspect

Settings = TypeVar("Settings")

# A description ends the message "KEY must be ...".
Count = Annotated[int, Meta(gt=0, description="positive")]
Whole = Annotated[int, Meta(ge=0, description="0 or more")]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max, description="positive")]
Strength = Annotated[float, Meta(ge=0, le=sys.float_info.max, description="0 or more")]
Share = Annotated[float, Meta(ge=0, lt=1, description="at least 0 and under 1")]
Chance = Annotated[float, Meta(ge=0, le=1, description="0 to 1")]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null", "none")
_WANTED = {
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number such as 0.5 or 1e-4",
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    known = list(choices)
    close = [name for name in known if word and name.startswith(word.lower())]
    close = sorted(close, key=len) or get_close_matches(word.lower(), known, n=1)
    close = close or [name for name in known if word.lower() == "".join(part[:1] for part in name.split("_"))]
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"


def validate(settings: Any) -> None:
    """For `__post_init__`: raises ValueError naming the first field whose value its annotation does not allow."""
    for key, (annotation, kind) in _fields(settings).items():
        if is_dataclass(value := getattr(settings, key)):
            continue
        try:
            msgspec.convert(_typed(value, kind, key), annotation)
        except msgspec.ValidationError as error:
            raise ValueError(f"{key} must be {_description(kind)}") from error


def updated(settings: Settings, changes: Any, prefix: str = "") -> Settings:
    """A copy with the changes, whose values may be text. Raises ValueError naming the key.

    >>> from gazeline.geometry.crops import CropSpec
    >>> updated(CropSpec(), {"face_px": "null", "eye_size_wh": "64, 40"}).shapes
    {'eyes': (1, 80, 64)}
    """
    if not isinstance(changes, Mapping):
        raise ValueError(f"{prefix.rstrip('.') or 'the top level'} must hold keys and values")
    fields = _fields(settings)
    values: dict[str, Any] = {}
    for key, value in changes.items():
        if key not in fields:
            deeper = [path for path in _paths(settings) if path.endswith(f".{key}")]
            hint = f"did you mean '{prefix}{deeper[0]}'?" if deeper else suggestion(str(key), fields)
            raise ValueError(f"unknown key '{prefix}{key}': {hint}")
        if is_dataclass(current := getattr(settings, key)):
            values[key] = updated(current, value, f"{prefix}{key}.")
        else:
            typed = _typed(value, fields[key][1], f"{prefix}{key}")
            values[key] = merged(current, typed) if isinstance(current, dict) else typed
    try:
        return replace(settings, **values)  # type: ignore[type-var]
    except ValueError as error:
        raise ValueError(f"{prefix.rstrip('.')}: {error}" if prefix else str(error)) from error


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Nested mappings joined, the second winning."""
    result = dict(first)
    for key, value in second.items():
        both_nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_nested else value
    return result


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one, with keys such as `augment.blur`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `flattened`."""
    settings: dict[str, Any] = {}
    for key, value in flat.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = merged(settings, value)
    return settings


def differing_keys(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """
    >>> differing_keys({"seed": 0, "augment": {"blur": 1}}, {"seed": 0, "augment": {"blur": 2}})
    ['augment.blur']
    """
    first, second = flattened(first), flattened(second)
    return [key for key in first | second if first.get(key) != second.get(key)]


def _fields(settings: Any) -> dict[str, tuple[Any, inspect.Type]]:
    return _fields_of(settings.__class__)


@cache
def _fields_of(settings_class: Any) -> dict[str, tuple[Any, inspect.Type]]:
    hints = get_type_hints(settings_class, include_extras=True)
    return {field.name: (hints[field.name], field.type) for field in inspect.type_info(settings_class).fields}  # type: ignore[attr-defined]


def _paths(settings: Any) -> Iterator[str]:
    for key, value in vars(settings).items():
        yield from (f"{key}.{path}" for path in _paths(value)) if is_dataclass(value) else [key]


def _description(kind: Any) -> str:
    if isinstance(kind, inspect.UnionType | inspect.VarTupleType):
        return _description(kind.types[0] if isinstance(kind, inspect.UnionType) else kind.item_type)
    return (kind.extra_json_schema or {})["description"] if isinstance(kind, inspect.Metadata) else "of another type"


def _typed(value: Any, kind: inspect.Type, key: str) -> Any:
    """Text as people type it, such as `yes`, `.5` or `64,40`, which msgspec takes only as JSON spells it."""
    nothing = value is None or (isinstance(value, str) and value.lower() in _NOTHING)
    match kind:
        case inspect.Metadata():
            return _typed(value, kind.type, key)
        case inspect.UnionType():
            return None if nothing else _typed(value, kind.types[0], key)
        case inspect.VarTupleType():
            return () if nothing else tuple(_typed(item, kind.item_type, key) for item in _items(value))
        case inspect.TupleType():
            if len(items := _items(value)) != len(kind.item_types):
                raise ValueError(f"{key} takes {len(kind.item_types)} values")
            return tuple(_typed(item, own, key) for item, own in zip(items, kind.item_types, strict=True))
        case inspect.DictType():
            if not isinstance(value, Mapping):
                raise ValueError(f"{key} must hold keys and values")
            return dict(value)
    if value is None or isinstance(value, Mapping | list | tuple):
        raise ValueError(f"{key} takes a single value")
    return _single(str(value).strip(), kind, key)


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [item for item in str(value).split(",") if item.strip()]


def _single(text: str, kind: inspect.Type, key: str) -> Any:
    if isinstance(kind, inspect.LiteralType):
        if text.lower() not in kind.values:
            raise ValueError(f"{key} cannot be '{text}': {suggestion(text, map(str, kind.values))}")
        return text.lower()
    if type(kind) not in _WANTED:
        return text
    with suppress(KeyError, ValueError):
        if isinstance(kind, inspect.BoolType):
            return _TRUTH[text.lower()]
        if math.isfinite(number := float(text)):
            return msgspec.convert(number, int, strict=False) if isinstance(kind, inspect.IntType) else number
    raise ValueError(f"{key} must be {_WANTED[type(kind)]}, not '{text}'")
