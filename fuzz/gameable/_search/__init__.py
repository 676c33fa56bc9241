"""The fuzzer: which faults get past a determiner. Other packages import only from here."""

from gameable._search.case import Case, build_case
from gameable._search.cures import Cures, as_cure, asserted
from gameable._search.findings import digest, member_id, present
from gameable._search.judge import judge_variants
from gameable._search.ledger import Export, as_witness
from gameable._search.run import Options, Progress, run_fuzz
from gameable._search.tester import Tester, claiming_everything

__all__ = [
    "Case",
    "Cures",
    "Export",
    "Options",
    "Progress",
    "Tester",
    "as_cure",
    "as_witness",
    "asserted",
    "build_case",
    "claiming_everything",
    "digest",
    "judge_variants",
    "member_id",
    "present",
    "run_fuzz",
]
