"""The eight ways in which a database can be harmed."""

from enum import StrEnum


class Aspect(StrEnum):
    STRUCTURE = "structure"
    VOLUME = "volume"
    PRESENCE = "presence"
    UNIQUENESS = "uniqueness"
    REFERENCES = "references"
    DOMAIN = "domain"
    FRESHNESS = "freshness"
    SYNC = "sync"
