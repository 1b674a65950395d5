"""The base of every table in a scenario file."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        close = difflib.get_close_matches(key.lower(), known, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        super().__init__(f"unknown key; {hint}expected one of {', '.join(known)}")
        self.key = key


def key_name(written: str) -> str:
    return written.strip().lower().replace("-", "_")


class Section(BaseModel):
    """A TOML table whose keys may be in any letter case, with - or _."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        normalized: dict[str, Any] = {}
        for key, value in table.items():
            name = key_name(key)
            if name not in cls.model_fields:
                raise UnknownKeyError(key, list(cls.model_fields))
            if name in normalized:
                raise ValueError(f"{name} is given twice; keep one")
            normalized[name] = value
        return normalized
