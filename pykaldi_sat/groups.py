"""Groups of settings. A group is a frozen dataclass, whose fields are settings or further groups.

Command lines, configuration files and system.json all see one flat list of names, so each default stands once.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple


class Field(NamedTuple):
    annotation: Any
    value: Any


def flattened(group: Any) -> dict[str, Field]:
    """Every setting in `group` and in the groups inside it, by name."""
    found: dict[str, Field] = {}
    for field in fields(group):
        value = getattr(group, field.name)
        found |= flattened(value) if is_dataclass(value) else {field.name: Field(field.type, value)}
    return found


def values_of(group: Any) -> dict[str, Any]:
    return {name: field.value for name, field in flattened(group).items()}


def updated[Group](group: Group, values: Mapping[str, Any]) -> Group:
    """A copy of `group` with those of `values` that name one of its settings."""
    changes = {}
    for field in fields(group):  # type: ignore[arg-type]
        value = getattr(group, field.name)
        changes[field.name] = updated(value, values) if is_dataclass(value) else values.get(field.name, value)
    return replace(group, **changes)  # type: ignore[type-var]
