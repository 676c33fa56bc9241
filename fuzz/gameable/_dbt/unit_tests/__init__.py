"""dbt unit tests: a few made-up rows for a model's parents that tell the model from its mutants.

No real row is read. The rows come from the parents' types and tests, and from the model's own joins and literals.
"""

from gameable._dbt.unit_tests.finding import find_unit_tests
from gameable._dbt.unit_tests.making import Found, ModelMutant
from gameable._dbt.unit_tests.writing import UnitTest, add_unit_tests, unit_test_text

__all__ = ["Found", "ModelMutant", "UnitTest", "add_unit_tests", "find_unit_tests", "unit_test_text"]
