"""dbt projects: break a source or a model, rebuild what lies downstream, and ask the project's own tests.

dbt is never started or imported. Everything comes from the SQL that `dbt compile` left in the manifest.
"""

from gameable._dbt.fuzz import fuzz_dbt
from gameable._dbt.gate import verify_dbt
from gameable._dbt.harden import harden_dbt
from gameable._dbt.profile import with_profile
from gameable._dbt.refresh import refresh_dbt
from gameable._dbt.since import changed_nodes

__all__ = ["changed_nodes", "fuzz_dbt", "harden_dbt", "refresh_dbt", "verify_dbt", "with_profile"]
