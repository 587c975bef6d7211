"""`audit`: a comparison that also has the families which need a holdout."""

import sys
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import Never

from samedist.core.errors import InputError
from samedist.options.settings import Settings
from samedist.results.record import Record, RunSettings
from samedist.run.studies.compare import Comparison
from samedist.score import catalogue

NO_HOLDOUT = (
    "audit needs --holdout: real rows that the generator never saw. An attack that works as well "
    "on those has only learned about the population, so without them a leak cannot be told from "
    "a faithful table. Set some rows aside, a fifth or more, and fit the generator to the rest."
)


class Audit(Comparison):
    command = "audit"
    has_intervals = True

    def check(self, settings: Settings) -> None:
        super().check(settings)
        families = catalogue.families(settings.metrics)
        needed = dict.fromkeys(name for family in families for name in family.libraries)
        if lacking := [name for name in needed if not find_spec(name)]:
            small = {} if sys.platform == "darwin" else {"xgboost": "xgboost-cpu"}
            without = next(f.name for f in catalogue.FAMILIES if f.metrics[0].is_tested)
            raise InputError(
                f"audit's models need {' and '.join(lacking)}, from samedist's audit extra. Run: "
                f"pip install {' '.join(small.get(name, name) for name in lacking)}. "
                f"For the risks alone, give --metrics all,{without}."
            )

    def recorded(self, settings: Settings) -> RunSettings:
        return replace(
            super().recorded(settings),
            attacks=settings.attacks or "all",
            known=settings.known or None,
            secret=settings.secret or None,
            target=settings.target,
        )

    def conclude(
        self, record: Record, settings: Settings, summaries: list[Never], holdout: None
    ) -> None:
        record.date = datetime.now(UTC).date().isoformat()
