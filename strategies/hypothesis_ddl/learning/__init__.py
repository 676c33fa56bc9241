"""Learn the rules that a database obeys, each with its evidence and with the faults that break it."""

from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.learner import Learner

__all__ = ["Data", "Learned", "Learner"]
