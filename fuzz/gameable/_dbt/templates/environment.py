"""Jinja with the tags and filters that dbt adds to it."""

from __future__ import annotations

from jinja2.sandbox import SandboxedEnvironment

JINJA = SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
JINJA.filters |= dict.fromkeys(("as_bool", "as_native", "as_number", "as_text"), lambda value: value)
