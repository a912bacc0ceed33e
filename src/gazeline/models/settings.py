"""Changing frozen dataclasses by nested mappings, with every key and value checked against the fields."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass, replace
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

Settings = TypeVar("Settings")

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null", "none")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    known = list(choices)
    close = [name for name in known if word and name.startswith(word.lower())]
    close = sorted(close, key=len) or get_close_matches(word.lower(), known, n=1)
    close = close or [name for name in known if word.lower() == "".join(part[:1] for part in name.split("_"))]
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"


def updated(settings: Settings, changes: Any, prefix: str = "") -> Settings:
    """A copy with the changes, whose values may be text. Raises ValueError naming the key."""
    if not isinstance(changes, Mapping):
        raise ValueError(f"{prefix.rstrip('.') or 'the top level'} must hold keys and values")
    types = get_type_hints(type(settings))
    values = {}
    for key, value in changes.items():
        if key not in types:
            deeper = [path for path in _paths(settings) if path.endswith(f".{key}")]
            hint = f"did you mean '{prefix}{deeper[0]}'?" if deeper else suggestion(str(key), types)
            raise ValueError(f"unknown key '{prefix}{key}': {hint}")
        if is_dataclass(current := getattr(settings, key)):
            values[key] = updated(current, value, f"{prefix}{key}.")
        else:
            values[key] = _convert(value, types[key], f"{prefix}{key}")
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
    flat = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def differing_keys(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """
    >>> differing_keys({"seed": 0, "augment": {"blur": 1}}, {"seed": 0, "augment": {"blur": 2}})
    ['augment.blur']
    """
    first, second = flattened(first), flattened(second)
    return [key for key in first | second if first.get(key) != second.get(key)]


def _paths(settings: Any) -> Iterator[str]:
    for key, value in vars(settings).items():
        yield from (f"{key}.{path}" for path in _paths(value)) if is_dataclass(value) else [key]


def _convert(value: Any, kind: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if value is None or (isinstance(value, str) and value.lower() in _NOTHING):
            return None
        return _convert(value, next(option for option in arguments if option is not NoneType), key)
    if origin is tuple:
        return _convert_items(value, arguments, key)
    if origin is dict:
        if not isinstance(value, Mapping):
            raise ValueError(f"{key} must hold keys and values")
        return dict(value)
    if value is None or isinstance(value, Mapping | list | tuple):
        raise ValueError(f"{key} takes a single value")
    text = str(value).strip()
    if origin is Literal:
        if text.lower() not in arguments:
            raise ValueError(f"{key} cannot be '{text}': {suggestion(text, arguments)}")
        return text.lower()
    if kind is bool:
        if text.lower() not in _TRUTH:
            raise ValueError(f"{key} must be true or false, not '{text}'")
        return _TRUTH[text.lower()]
    return text if kind is str else _convert_number(text, kind, key)


def _convert_items(value: Any, kinds: tuple[Any, ...], key: str) -> tuple[Any, ...]:
    items = value if isinstance(value, list | tuple) else [item for item in str(value).split(",") if item.strip()]
    if kinds[-1] is not Ellipsis and len(items) != len(kinds):
        raise ValueError(f"{key} takes {len(kinds)} values")
    return tuple(_convert(item, kinds[0], key) for item in items)


def _convert_number(text: str, kind: type, key: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        wanted = "a whole number" if kind is int else "a number such as 0.5 or 1e-4"
        raise ValueError(f"{key} must be {wanted}, not '{text}'")
    return kind(number)
