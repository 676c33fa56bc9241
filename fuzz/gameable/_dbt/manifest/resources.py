"""The resources and macros that the manifest lists, and the files that they come from."""

from __future__ import annotations

from pathlib import Path

from gameable._dbt.manifest.fields import DAMAGED, Fields, Untrusted
from gameable._dbt.settings import Invocation
from gameable._model.errors import shown

RELATIONS = ("source", "seed", "model", "snapshot")


class Resources:
    """Making one raises Untrusted."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation
        self.settings = settings = invocation.project
        self.folder = settings.path.parent
        self._packages = self.folder / (settings.text("packages-install-path") or "dbt_packages")
        if not invocation.manifest:
            raise Untrusted(DAMAGED if invocation.manifest_path.exists() else "is missing")
        self.manifest = manifest = Fields(invocation.manifest)
        self.macros = manifest.sections("macros")
        self.metadata = manifest.section("metadata", required=True)
        self.project = self.metadata.optional("project_name", str) or settings.text("name")
        self._listed = {
            id: each
            for section in ("sources", "nodes", "unit_tests", "exposures")
            for id, each in manifest.sections(section).items()
        }
        self._enabled = {id: each for id, each in self._listed.items() if _is_enabled(each)}

    def of(self, *types: str) -> dict[str, Fields]:
        """The enabled resources of these types. An id starts with its type."""
        return {id: each for id, each in self._enabled.items() if id.partition(".")[0] in types}

    def require_listed(self, id: str) -> None:
        """A resource that is named but not described would silently drop out of the pipeline."""
        if id.partition(".")[0] in (*RELATIONS, "test", "unit_test", "exposure") and id not in self._listed:
            raise Untrusted(f"is partial: it lacks {shown(id)}")

    def is_own(self, fields: Fields) -> bool:
        return fields.required("package_name", str) == self.project

    def file(self, fields: Fields) -> Path:
        home = self.folder if self.is_own(fields) else self._packages / fields.required("package_name", str)
        return home / fields.required("original_file_path", str).replace("\\", "/")


def _is_enabled(fields: Fields) -> bool:
    config = fields.section("config")
    return config.values.get("enabled") is None or config.required("enabled", bool)
