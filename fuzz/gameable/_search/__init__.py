"""The fuzzer: which faults get past a determiner. Other packages import only from here."""

from gameable._search.case import Case
from gameable._search.context import claiming_everything
from gameable._search.cures import Cures, variants_of
from gameable._search.findings import digest, member_id, present, sentence, weight_of
from gameable._search.judge import judge_variants
from gameable._search.learning import RuleSettings, as_cure, learner_of, shown_by
from gameable._search.ledger import Export, as_witness, reconcile
from gameable._search.options import Options, Progress
from gameable._search.run import Fuzzed, all_subjects, fuzz_report, progress_ticker, run_fuzz
from gameable._search.scouting import Searcher, start_searcher
from gameable._search.tester import Observation, Tester

__all__ = [
    "Case",
    "Cures",
    "Export",
    "Fuzzed",
    "Observation",
    "Options",
    "Progress",
    "RuleSettings",
    "Searcher",
    "Tester",
    "all_subjects",
    "as_cure",
    "as_witness",
    "claiming_everything",
    "digest",
    "fuzz_report",
    "judge_variants",
    "learner_of",
    "member_id",
    "present",
    "progress_ticker",
    "reconcile",
    "run_fuzz",
    "sentence",
    "shown_by",
    "start_searcher",
    "variants_of",
    "weight_of",
]
